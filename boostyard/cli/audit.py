"""`boostyard audit`."""

from typing import Annotated

import typer

from boostyard.cli.options import AsJson, Limit, Url
from boostyard.cli.remote import connect
from boostyard.cli.terminal import print_list, relative


def audit(
    subject: Annotated[str | None, typer.Argument(help="Only this one's, such as churn@champion or an id.")] = None,
    action: Annotated[str | None, typer.Option(metavar="NAME", help="Only these, such as model.deleted.")] = None,
    limit: Limit = 30,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List who changed what, newest first."""
    with connect(url) as client:
        print_list(
            client.audit(subject, action),
            limit,
            {
                "WHEN": lambda entry: relative(entry.created_at),
                "WHO": lambda entry: entry.actor,
                "ACTION": lambda entry: entry.action,
                "SUBJECT": lambda entry: entry.subject,
            },
            "Nothing is on record.",
            as_json=as_json,
        )
