"""The client's calls on what a service stores: datasets and models."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from boostyard.client import uploads
from boostyard.client.connection import Connection, Request, route
from boostyard.client.errors import warn
from boostyard.client.files import Table
from boostyard.client.model import RemoteModel
from boostyard.client.replies import Dataset, ModelDetails, Part, Source


class CatalogCalls:
    _connection: Connection

    # Datasets

    def upload(
        self,
        data: Table,
        name: str | None = None,
        *,
        column_types: Mapping[str, str] | None = None,
        append: bool = False,
        allow_duplicate: bool = False,
    ) -> Dataset:
        """Store a table as the next version of `name`, which by default is the file's name, or else a new one.

        With `append`, the new version holds the last one's rows and then these. Rows that an earlier upload or append
        already gave it are refused, unless `allow_duplicate` says that they are meant to count twice.
        """
        return uploads.upload(self._connection, data, name, column_types, append, allow_duplicate)

    def retype(
        self,
        reference: str,
        column_types: Mapping[str, str],
        *,
        decimal_mark: str | None = None,
        date_order: str | None = None,
        first_year: int | None = None,
        missing_values: Sequence[str] | None = None,
    ) -> Dataset:
        """Make the name's next version from this one's rows, with other types for some columns."""
        spellings = {
            "decimal_mark": decimal_mark,
            "date_order": date_order,
            "first_year": first_year,
            "missing_values": missing_values,
        }
        given = {name: value for name, value in spellings.items() if value is not None}
        body = {"column_types": dict(column_types), **given}
        request = Request("POST", route("datasets", reference, "retype"), json=body, repeatable=False)
        retyped = Dataset(**self._connection.json(request))
        warn(retyped.warnings)
        return retyped

    def dataset(self, reference: str) -> Dataset:
        """By id, by `name@3`, or by name for the latest version."""
        return Dataset(**self._connection.get(route("datasets", reference)))

    def datasets(self, name: str | None = None) -> Iterator[Dataset]:
        return (Dataset(**item) for item in self._connection.items(route("datasets"), name=name))

    def parts(self, reference: str) -> Iterator[Part]:
        """The upload and the appends that make up a dataset's rows, in their order."""
        return (Part(**item) for item in self._connection.items(route("datasets", reference, "parts")))

    def remove_part(self, reference: str, version: int) -> Dataset:
        """Make the name's next version, without the rows that `version` added."""
        request = Request("DELETE", route("datasets", reference, "parts", str(version)), repeatable=False)
        return Dataset(**self._connection.json(request))

    def delete_dataset(self, reference: str) -> None:
        """Delete one version, by id or `name@3`."""
        self._delete("datasets", reference)

    def sources(self) -> Iterator[Source]:
        """The places that the operator has configured to pull rows from, by name."""
        return (Source(**item) for item in self._connection.items(route("sources")))

    def pull(self, source: str, dataset: str) -> Dataset:
        """Store a source's rows as the dataset's next version. If they are unchanged, the latest version is given."""
        # A failing source is a 502, which would be read again and again.
        request = Request("POST", route("sources", source, "pull"), json={"dataset": dataset}, repeatable=False)
        pulled = Dataset(**self._connection.json(request))
        warn(pulled.warnings)
        return pulled

    # Models

    def model(self, reference: str) -> RemoteModel:
        """By id, by `name@3`, by `name@alias`, or by name for the latest version."""
        return RemoteModel(self._connection, ModelDetails(**self._connection.get(route("models", reference))))

    def models(self, name: str | None = None, *, search: str | None = None) -> Iterator[RemoteModel]:
        items = self._connection.items(route("models"), name=name, search=search)
        return (RemoteModel(self._connection, ModelDetails(**item)) for item in items)

    def rollback(
        self, name: str, alias: str = "champion", *, expected_version: int | None = None, force: bool = False
    ) -> RemoteModel:
        """Undo the alias's last move, and give the model that it holds now. A second rollback undoes the first.

        `expected_version` and `force` are those of `RemoteModel.promote`.
        """
        body = {"expected_version": expected_version, "force": force}
        request = Request("POST", route("models", name, "aliases", alias, "rollback"), json=body, repeatable=False)
        return self.model(self._connection.json(request)["model_id"])

    def tag_model(
        self, reference: str, tags: Mapping[str, str | None] | None = None, description: str | None = None
    ) -> RemoteModel:
        """Set these tags of a version, or with None remove them, and replace its description if one is given."""
        return RemoteModel(self._connection, ModelDetails(**self._tag("models", reference, tags, description)))

    def delete_model(self, reference: str) -> None:
        """Delete one version, by id or `name@3`."""
        self._delete("models", reference)

    def _tag(self, kind: str, reference: str, tags: Mapping[str, str | None] | None, description: str | None) -> Any:
        body = {"tags": dict(tags or {}), "description": description}
        return self._connection.json(Request("PATCH", route(kind, reference), json=body))

    def _delete(self, kind: str, reference: str) -> None:
        # A second try would be told that there is no such thing.
        self._connection.send(Request("DELETE", route(kind, reference), repeatable=False))
