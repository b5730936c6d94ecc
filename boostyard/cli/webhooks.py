"""`boostyard webhooks`."""

from typing import Annotated

import typer

from boostyard.cli.options import AsJson, Limit, Url
from boostyard.cli.remote import connect
from boostyard.cli.terminal import print_list, relative, report

commands = typer.Typer(help="Have the outcomes of jobs, studies and runs, and a model's alarms, posted to a URL.")

WebhookId = Annotated[str, typer.Argument(metavar="WEBHOOK", help="The webhook's id.")]


@commands.command("list")
def list_webhooks(limit: Limit = 30, url: Url = None, as_json: AsJson = False) -> None:
    """List webhooks, newest first."""
    with connect(url) as client:
        print_list(
            client.webhooks(),
            limit,
            {"ID": lambda hook: hook.id, "URL": lambda hook: hook.url, "EVENTS": lambda hook: ", ".join(hook.events)},
            "No webhooks. Add one with `boostyard webhooks create RECEIVER`.",
            as_json=as_json,
        )


@commands.command()
def create(
    receiver: Annotated[str, typer.Argument(metavar="RECEIVER", help="A URL on a host that the operator allows.")],
    event: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE", help="As in run.promoted or drift.started. Repeatable. By default, all."),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Add a webhook, and show the secret that signs its messages."""
    with connect(url) as client:
        webhook = client.create_webhook(receiver, event or None)
    report(webhook, f"Created {webhook.id}. Its secret is shown only now: {webhook.secret}", as_json=as_json)


@commands.command()
def deliveries(webhook_id: WebhookId, limit: Limit = 30, url: Url = None, as_json: AsJson = False) -> None:
    """List a webhook's messages, newest first."""
    with connect(url) as client:
        print_list(
            client.deliveries(webhook_id),
            limit,
            {
                "CREATED": lambda delivery: relative(delivery.created_at),
                "EVENT": lambda delivery: delivery.event["type"],
                "STATUS": lambda delivery: delivery.status,
                "ATTEMPTS": lambda delivery: len(delivery.attempts),
                "ERROR": lambda delivery: delivery.attempts[-1].error if delivery.attempts else None,
            },
            "No messages yet.",
            as_json=as_json,
        )


@commands.command()
def delete(webhook_id: WebhookId, url: Url = None, as_json: AsJson = False) -> None:
    """Delete a webhook, its log and its unsent messages."""
    with connect(url) as client:
        client.delete_webhook(webhook_id)
    report({"deleted": webhook_id}, f"Deleted {webhook_id}.", as_json=as_json)
