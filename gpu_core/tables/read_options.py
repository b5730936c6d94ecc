"""The read options: what a user can say about a file where its content leaves the matter open."""

import codecs
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.unicode import composed

SettableType = Literal["numeric", "categorical", "datetime", "text", "embedding"]

_SEPARATOR_WORDS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}
# Python's codecs that are text transformations, not ways to save a file.
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "utf-7"}


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    separator: str | None = Field(
        default=None, description="One character, or `comma`, `semicolon`, `tab`, `bar` or `space`."
    )
    quoting: Literal["standard", "none"] | None = Field(
        default=None, description="`standard` if quotes enclose cells, or `none` if they are only text."
    )
    encoding: str | None = Field(default=None, description="Such as `utf-8`, `utf-16`, `cp1252` or `shift_jis`.")
    sheet: str | None = Field(default=None, description="A workbook's sheet, by its name or its place from 1.")
    header: int | None = Field(
        default=None,
        ge=0,
        le=10_000,
        description="The line, from 1, that names the columns. With 0 there is none, and they are named 0, 1, ...",
    )
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["DMY", "MDY", "YMD"] | None = None
    first_year: int | None = Field(
        default=None, ge=1000, le=9900, description="The earliest year that two digits stand for, such as 1930."
    )
    missing_values: list[str] = Field(default=[], description="More words for a missing value, in every column.")
    column_description: str | None = Field(default=None, description="The text of a CatBoost `.cd` file.")

    def also_missing(self, words: list[str]) -> "ReadOptions":
        """A copy that takes these words for missing values too."""
        return (
            self.model_copy(update={"missing_values": list(dict.fromkeys(words + self.missing_values))})
            if words
            else self
        )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = _SEPARATOR_WORDS.get(separator.lower(), separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError("give one ASCII character other than a quote, or comma, semicolon, tab, bar or space")
        return separator

    @field_validator("missing_values", mode="before")
    @classmethod
    def _as_cells_are_read(cls, words: object) -> object:
        """One word needs no list, and a number needs no quotes."""
        if isinstance(words, str | int | float):
            words = [words]
        return [composed(str(word)) for word in words] if isinstance(words, list | tuple) else words

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "".encode(encoding)  # Unlike a look-up, this refuses codecs such as `base64`.
            if (name := codecs.lookup(encoding).name) not in _NOT_FOR_FILES:
                return name
        except (LookupError, ValueError):
            pass
        raise ValueError("give an encoding such as utf-8, utf-16, cp1252 or shift_jis")


def parse_read_options(values: Mapping[str, object]) -> ReadOptions:
    try:
        return ReadOptions.model_validate(values)
    except ValidationError as error:
        faults = {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
        raise InvalidInput(*(Problem(f"Read option `{name}`: {why}.", name) for name, why in faults.items())) from None
