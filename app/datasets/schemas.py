from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field, Json

from app.datasets.column_types import ColumnType, SettableType
from app.names import Name
from app.validation import RequestBody


class UploadOptions(RequestBody):
    name: Name | None = None
    column_types: Json[dict[str, SettableType]] | None = None
    append: bool = Field(default=False, strict=False)  # A form's fields are text.


class Column(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int | None = Field(description="Missing values are not counted. Null for an embedding.")


class DatasetRead(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    version: int
    rows: int
    columns: list[Column]
    warnings: list[str]
    digest: str = Field(description="A SHA-256 of the columns and rows, whatever file they came in.")
    created_at: datetime
