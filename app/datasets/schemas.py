"""The requests and replies of `/v1/datasets`."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field, Json

from app.core.actors import ActorName
from boostyard.pipeline.names import Name
from boostyard.pipeline.validation import RequestBody
from gpu_core.api.tables import DateOrder, DecimalMark, ReadOptions, SettableType


class UploadOptions(RequestBody):
    name: Name | None = None
    column_types: Json[dict[str, SettableType]] | None = None
    append: bool = Field(default=False, strict=False)  # A form's fields are text.
    allow_duplicate: bool = Field(default=False, strict=False)
    allow_unrelated: bool = Field(default=True, strict=False)


class Retype(RequestBody):
    column_types: dict[str, SettableType] = Field(min_length=1, description="The other columns keep their types.")
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    first_year: int | None = Field(default=None, ge=1000, le=9900)
    missing_values: list[str] = Field(default=[], description="In place of the version's own.")


class Bin(BaseModel):
    low: float | str = Field(description="A number, or a date or UTC time in ISO 8601.")
    high: float | str = Field(description="Left out of every bin but the last. It equals `low` in a bin of one value.")
    count: int


class CommonValue(BaseModel):
    value: str = Field(description="Cut at 100 characters.")
    count: int


class Distribution(BaseModel):
    column: str
    counted: int = Field(description="The values that are neither missing nor infinite, in up to 100,000 sampled rows.")
    bins: list[Bin] = Field(description="Up to 20, for numbers, dates and the number of words in a text.")
    values: list[CommonValue] = Field(description="The 20 commonest, for categories and booleans.")


class Column(BaseModel):
    name: str
    type: SettableType
    reason: str | None = Field(default=None, description="Why it has this type, and how its cells were read.")
    missing: int
    distinct: int | None = Field(description="Missing values are not counted. Null for an embedding.")
    distinct_is_estimate: bool = Field(default=False, description="Above 100,000, with a standard error of 0.8%.")
    vector_length: int | None = Field(default=None, description="Of an embedding, if all its vectors have one.")
    decimal_mark: DecimalMark | None = Field(default=None, description="For later files that leave it open.")
    date_order: DateOrder | None = Field(default=None, description="For later files that leave it open.")
    first_year: int | None = Field(default=None, description="The earliest year that two digits stand for.")
    is_yes_no: bool = Field(default=False, description="As a feature, a job reads it as booleans.")


class PartRead(BaseModel):
    version: int = Field(description="The version that added these rows. It may have been deleted since.")
    first_row: int = Field(description="Counted from 1.")
    rows: int
    appended: bool = Field(description="False for the rows of a whole upload or a pull.")


class DatasetRead(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    version: int
    rows: int
    columns: list[Column]
    warnings: list[str]
    format: str | None = Field(description="Of the uploaded file. Null for rows from an append or a source.")
    read_options: ReadOptions = Field(description="What was given or found for the file.")
    digest: str = Field(description="A hash of the columns and rows, whatever file they came in.")
    created_at: datetime
    created_by: ActorName
