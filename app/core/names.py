"""Ids, which are a prefix and hexadecimal digits that sort by creation time, and users' names and tags."""

import hashlib
import re
import secrets
import time
from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, StringConstraints

Prefix = Literal["ds", "job", "mdl", "wrk", "sch", "run", "whk", "msg", "key", "std", "bat", "aud", "mon", "log", "lbl"]

_ID = re.compile(rf"({'|'.join(get_args(Prefix))})_[0-9a-f]+")

NAME = r"[A-Za-z][A-Za-z0-9._-]{0,99}"


def new_id(prefix: Prefix) -> str:
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def derived_id(prefix: Prefix, moment: datetime, origin: str) -> str:
    """An id that is the same whenever it is worked out from the same time and text."""
    return f"{prefix}_{round(moment.timestamp() * 1e6):014x}{hashlib.sha256(origin.encode()).hexdigest()[:10]}"


def looks_like_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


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

MOST_TAGS = 50
TagKey = Annotated[str, StringConstraints(pattern=r"^[^=\n]{1,100}$")]
TagValue = Annotated[str, StringConstraints(max_length=1000)]
Description = Annotated[str, StringConstraints(max_length=10_000)]
