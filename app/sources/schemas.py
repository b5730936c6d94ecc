from typing import Literal

from pydantic import BaseModel

from app.core.names import Name
from app.core.validation import RequestBody


class SourceRead(BaseModel):
    name: str
    kind: Literal["sql", "file", "s3"]


class PullRequest(RequestBody):
    dataset: Name
