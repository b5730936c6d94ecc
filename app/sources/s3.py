"""Connecting to a source's bucket."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from obstore.store import S3Store

from app.core.settings import S3Source

if TYPE_CHECKING:
    from obstore.store import S3Credential


def open_store(source: S3Source) -> S3Store:
    """The objects under the source's prefix.

    obstore fills each setting that it is not given from an `AWS_*` variable, and those describe the service's own
    bucket. So a source's endpoint and keys each come with every setting that belongs to them.
    """
    config: Any = {"region": source.region} if source.region else {}
    credential = _credential(source)
    if source.endpoint:
        config |= {"aws_endpoint_url_s3": source.endpoint, "virtual_hosted_style_request": False, "s3_express": False}
    if credential:
        config |= {"skip_signature": False, "request_payer": False}
    if source.endpoint or credential:
        config["server_side_encryption"] = "AES256"  # It adds nothing to a read, where `sse-c` sends the service's key.
    url, timeout = urlsplit(source.url, allow_fragments=False), timedelta(seconds=source.timeout_seconds)
    return S3Store(  # `from_url` refuses `aws_endpoint_url_s3`.
        url.netloc,
        prefix=unquote(url.path).strip("/") or None,
        config=config,
        # Keys in `config` would be joined by the service's session token.
        credential_provider=(lambda: credential) if credential else None,
        # Plain HTTP is used only if the endpoint asks for it. A download may take all the source's time while it moves.
        client_options={"allow_http": True, "timeout": timeout, "read_timeout": "30s"},
        retry_config={"retry_timeout": timeout},
    )


def _credential(source: S3Source) -> "S3Credential | None":
    if not (source.access_key_id and source.secret_access_key):
        return None
    return {
        "access_key_id": source.access_key_id,
        "secret_access_key": source.secret_access_key.get_secret_value(),
        "token": source.session_token.get_secret_value() if source.session_token else None,
        "expires_at": None,
    }
