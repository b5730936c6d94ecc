"""The read options as the text of a query or a form."""

from typing import Annotated

from fastapi import Depends, Query

from gpu_core.api.tables import ReadOptions

_HELP = {name: field.description for name, field in ReadOptions.model_fields.items()} | {
    "decimal_mark": "`.` or `,`. It settles whether 1.234 is about one or over a thousand.",
    "date_order": "`DMY`, `MDY` or `YMD`. It settles whether 03/04/2024 is in April or in March.",
    "missing_values": 'More words for a missing value, in every column, written as a line of CSV: `n/k,"-9,9"`.',
}
FORM_PROPERTIES = {name: {"type": "string", "description": text} for name, text in _HELP.items()}


async def _from_query(
    separator: Annotated[str | None, Query(description=_HELP["separator"])] = None,
    quoting: Annotated[str | None, Query(description=_HELP["quoting"])] = None,
    encoding: Annotated[str | None, Query(description=_HELP["encoding"])] = None,
    sheet: Annotated[str | None, Query(description=_HELP["sheet"])] = None,
    header: Annotated[str | None, Query(description=_HELP["header"])] = None,
    decimal_mark: Annotated[str | None, Query(description=_HELP["decimal_mark"])] = None,
    date_order: Annotated[str | None, Query(description=_HELP["date_order"])] = None,
    first_year: Annotated[str | None, Query(description=_HELP["first_year"])] = None,
    missing_values: Annotated[str | None, Query(description=_HELP["missing_values"])] = None,
    column_description: Annotated[str | None, Query(description=_HELP["column_description"])] = None,
) -> dict[str, str]:
    """The read options that the query gives.

    Named one by one, since FastAPI takes a model for a query only where the route has no other parameter.
    """
    return {name: value for name, value in locals().items() if value}


ReadFields = Annotated[dict[str, str], Depends(_from_query)]
