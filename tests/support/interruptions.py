"""Finding a deployment's processes, and comparing a disturbed job with an undisturbed one."""

from contextlib import suppress

import psutil

from tests.support.deployment import Api, Json, expect
from tests.support.servers import eventually

SHORT_LEASE = {"BOOSTYARD_LEASE_SECONDS": "3"}


def resumable(iterations: int, **params: object) -> Json:
    """Every tree counts towards the fingerprint, and snapshots are frequent."""
    return {"iterations": iterations, "use_best_model": False, "snapshot_interval": 0.1, "thread_count": 1, **params}


def trainer_of(worker_pid: int) -> psutil.Process:
    [trainer] = psutil.Process(worker_pid).children()
    return trainer


def freeze(process: psutil.Process) -> None:
    """Suspend it, and wait for all its threads: until one of them takes the signal, the others go on answering."""
    process.suspend()

    def is_frozen() -> bool:
        with suppress(psutil.NoSuchProcess):  # A thread may end first.
            return all(psutil.Process(thread.id).status() == psutil.STATUS_STOPPED for thread in process.threads())
        return False

    eventually(is_frozen, "every thread has stopped")


def has_ended(process: psutil.Process) -> bool:
    try:
        return bool(process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def result_of(api: Api, job: Json) -> tuple[str, list[Json]]:
    """The fingerprint, and the history without its times."""
    job = api.outcome(job)
    assert job["status"] == "succeeded", job
    metrics = api.items(f"/v1/jobs/{job['id']}/metrics", limit=1000)
    assert [row["iteration"] for row in metrics] == list(range(job["progress"]["iteration"]))
    times = [row["elapsed_seconds"] for row in metrics]
    assert times == sorted(times)
    model = expect(200, api.get(f"/v1/models/{job['model_id']}"))
    return model["fingerprint"], [{"learn": row["learn"], "eval": row["eval"]} for row in metrics]
