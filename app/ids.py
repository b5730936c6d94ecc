"""Ids: a prefix and hexadecimal digits that sort by the time of creation."""

import hashlib
import re
import secrets
import time
from datetime import datetime
from typing import Literal, get_args

Prefix = Literal["ds", "job", "mdl", "wrk", "sch", "run", "whk", "msg", "key", "std", "bat", "aud"]

_ID = re.compile(rf"({'|'.join(get_args(Prefix))})_[0-9a-f]+")


def new_id(prefix: Prefix) -> str:
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def derived_id(prefix: Prefix, moment: datetime, origin: str) -> str:
    """An id that is the same whenever it is worked out from the same time and text."""
    return f"{prefix}_{round(moment.timestamp() * 1e6):014x}{hashlib.sha256(origin.encode()).hexdigest()[:10]}"


def looks_like_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
