"""Makes installed packages look absent for a while."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hidden_packages(*names: str) -> Iterator[None]:
    class Refusal:
        def find_spec(self, name: str, path: object, target: object = None) -> None:
            if name.partition(".")[0] in names:
                raise ModuleNotFoundError(name)

    refusal = Refusal()
    sys.meta_path.insert(0, refusal)
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)
