"""A throwaway certificate authority, for servers on loopback."""

import ssl
from pathlib import Path

import trustme


class Authority:
    def __init__(self, folder: Path) -> None:
        self._issuer = trustme.CA()
        self._folder = folder
        self.file = folder / "authority.pem"
        self._issuer.cert_pem.write_to_path(self.file)

    def server_file(self, host: str = "127.0.0.1") -> Path:
        """A file with a certificate for the host, and its key."""
        path = self._folder / f"{host}.pem"
        self._issuer.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(path)
        return path

    def server_context(self, host: str = "127.0.0.1") -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.server_file(host))
        return context
