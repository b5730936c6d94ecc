"""Tags and a description, which lead from a commit or a ticket to a job and its model."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, SQLColumnExpression, or_
from sqlalchemy.orm import Mapped, mapped_column

from boostyard.pipeline.names import MOST_TAGS, Description, TagKey, TagValue
from boostyard.pipeline.validation import RequestBody
from gpu_core.errors import InvalidInput, Problem


class TagsRead(BaseModel):
    tags: dict[str, str]
    description: str


class TagChanges(RequestBody):
    tags: dict[TagKey, TagValue | None] = Field({}, description="Tags to set, or with null to remove. Others stay.")
    description: Description | None = Field(None, description="Replaces the description, if it is given.")


class Tagged:
    """The columns of a row that has tags and a description."""

    tags: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")
    description: Mapped[str] = mapped_column(default="", server_default="")
    # Both as one text. JSON escapes other letters than ASCII's, and SQLite ignores the case of no others.
    search_text: Mapped[str] = mapped_column(default="", server_default="")

    def set_tags(self, tags: Mapping[str, str], description: str) -> None:
        self.tags, self.description = dict(tags), description
        self.search_text = "\n".join([*(f"{key}={value}" for key, value in tags.items()), description]).casefold()

    def change_tags(self, changes: TagChanges) -> None:
        tags = {key: value for key, value in (self.tags | changes.tags).items() if value is not None}
        if len(tags) > MOST_TAGS:
            raise InvalidInput(Problem(f"That would make {len(tags)} tags, and the most is {MOST_TAGS}.", "tags"))
        self.set_tags(tags, self.description if changes.description is None else changes.description)

    @classmethod
    def search_filters(cls, search: str, *texts: SQLColumnExpression[str]) -> list[ColumnElement[bool]]:
        """That each word is part of one of `texts`, of a tag's `key=value` or of the description, in any case."""
        words = [word for word in search.split() if word != "·"]  # A job is shown as `churn · 4f2a9c`.
        return [
            or_(
                cls.search_text.contains(word.casefold(), autoescape=True),
                *(text.icontains(word, autoescape=True) for text in texts),
            )
            for word in words
        ]
