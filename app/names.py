"""What a dataset or a model may be called."""

import re
from typing import Annotated

from pydantic import AfterValidator

from app.ids import looks_like_id

NAME = r"[A-Za-z][A-Za-z0-9._-]{0,99}"


def is_valid_name(name: str) -> bool:
    return re.fullmatch(NAME, name) is not None and name != "latest" and not looks_like_id(name)


def _check_name(name: str) -> str:
    if not is_valid_name(name):
        raise ValueError(
            "a name is a letter followed by up to 99 letters, digits, dots, dashes or underscores, "
            "and may neither be `latest` nor look like an id"
        )
    return name


Name = Annotated[str, AfterValidator(_check_name)]
