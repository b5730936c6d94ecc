from typing import Literal

from pydantic import BaseModel

from app.names import Name
from app.validation import RequestBody


class SourceRead(BaseModel):
    name: str
    kind: Literal["sql", "file", "s3"]


class PullRequest(RequestBody):
    dataset: Name
