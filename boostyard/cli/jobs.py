"""`boostyard jobs`."""

from typing import Annotated, Literal

import typer

from boostyard.cli.options import AsJson, Description, Limit, RemovedTags, Search, Tags, Url, parse_tags
from boostyard.cli.remote import connect
from boostyard.cli.terminal import (
    CommandError,
    Interrupted,
    print_json,
    print_list,
    relative,
    report,
    say,
    tags_text,
    time_left,
    warn,
)

commands = typer.Typer(help="List, watch, cancel and delete a service's training jobs.")

JobId = Annotated[str, typer.Argument(metavar="JOB", help="The job's id.")]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@commands.command("list")
def list_jobs(
    status: Annotated[Status | None, typer.Option(help="Only jobs in this state.")] = None,
    search: Search = None,
    limit: Limit = 30,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    with connect(url) as client:
        print_list(
            client.jobs(status, search=search),
            limit,
            {
                "ID": lambda job: job.id,
                "STATUS": lambda job: job.status,
                "MODEL": lambda job: job.model_name,
                "TREES": lambda job: f"{job.progress.iteration:,}/{job.progress.iterations:,}",
                "LEFT": lambda job: (
                    time_left(job.progress.remaining_seconds, job.progress.remaining_is_upper_bound)
                    if job.status == "running"
                    else None
                ),
                "CREATED": lambda job: relative(job.created_at),
                "STUDY": lambda job: job.study_id,
                "TAGS": lambda job: tags_text(job.tags),
            },
            "No job matches."
            if search
            else f"No job is {status}."
            if status
            else "No jobs. Start one with `boostyard train DATA -t COLUMN --url URL`.",
            as_json=as_json,
        )


@commands.command()
def watch(job_id: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Follow a job until it ends.

    The exit code is 1 unless it succeeds. Ctrl-C leaves the job running.
    """
    from boostyard.cli.remote_training import summary_of

    with connect(url) as client:
        try:
            job = client.wait(job_id)
        except KeyboardInterrupt:
            raise Interrupted(f"Interrupted. The job goes on; `boostyard jobs cancel {job_id}` stops it.") from None
        if as_json:
            warn(job.warnings)
            print_json(job)
        if job.error:
            raise CommandError(f"Job {job.id} failed: {job.error.message}")
        if job.status != "succeeded":
            raise CommandError(f"Job {job.id} was {job.status}.")
        if as_json:
            return
        if job.study_id and job.model_id is None:
            say(f"Job {job.id} succeeded. `boostyard studies watch {job.study_id}` gives its study's result.")
        else:
            summary_of(client, job, [], None).show(as_json=False)


@commands.command()
def tag(
    job_id: JobId,
    tags: Tags = None,
    remove: RemovedTags = None,
    description: Description = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change a job's tags or description. A model that it has made already keeps its own."""
    with connect(url) as client:
        job = client.tag_job(job_id, parse_tags(tags, remove), description)
    report(job, f"Tags of {job.id}: {tags_text(job.tags) or 'none'}", as_json=as_json)


@commands.command()
def cancel(job_id: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Stop a queued or running job. It makes no model."""
    with connect(url) as client:
        job = client.cancel(job_id)
    report(job, f"Cancelled {job.id}.", as_json=as_json)


@commands.command()
def delete(job_id: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Delete a job that has ended. Its model stays."""
    with connect(url) as client:
        client.delete_job(job_id)
    report({"deleted": job_id}, f"Deleted {job_id}.", as_json=as_json)
