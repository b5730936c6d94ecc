"""A service with no settings, on a small disk that really fills."""

import random
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.deployment import Deployment, churn_csv, expect
from tests.support.servers import eventually

ROWS = {"rows": [{"age": 20, "plan": "basic", "zip": "001", "joined": "2024-03-01"}]}


@contextmanager
def small_disk(folder):
    """Mount 48 MB over the folder, in a private namespace. Gives the command that enters it, and the disk's path."""
    script = 'mount -t tmpfs -o size=48m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no private mounts")
        disk = Path(f"/proc/{holder.pid}/root{folder}")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", f"--wd={disk}"], disk


def fill(disk):
    with suppress(OSError), (disk / "another program's").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(disk).free == 0


def noise(seed, rows):
    chance = random.Random(seed)
    return "x,y\n" + "".join(f"{chance.random()},{chance.random()}\n" for _ in range(rows))


@pytest.mark.slow
def test_full_disk_is_told_survives_a_restart_and_is_mended_by_deleting(tmp_path):
    with small_disk(tmp_path) as (enter, disk):
        settings = {"BOOSTYARD_DATA_DIR": str(tmp_path / "data")}
        with Deployment(tmp_path, settings, enter) as deployment:
            api = deployment.listen("serve", "--device=cpu")
            model = f"/v1/models/{api.train(churn := api.upload(churn_csv()))['model_id']}"
            expected = expect(200, api.post(f"{model}/predict", json=ROWS))
            large = [api.upload(noise(seed, 150_000)) for seed in range(2)]

            fill(disk)
            assert "Delete datasets" in expect(507, api.post("/v1/datasets", content=churn_csv()))["detail"]
            assert "The disk is full" in expect(503, api.get("/readyz"))["detail"]
            expect(204, api.delete(f"/v1/datasets/{large[0]['id']}"))
            assert shutil.disk_usage(disk).free > 6 << 20
            expect(200, api.get("/readyz"))
            api.train(api.upload(churn_csv(200)))
            fill(disk)
        fill(disk)  # SQLite's log went as the service stopped.

        with Deployment(tmp_path, settings, enter) as deployment:
            api = deployment.listen("serve", "--device=cpu")
            assert expect(200, api.post(f"{model}/predict", json=ROWS)) == expected
            expect(503, api.get("/readyz"))
            fill(disk)
            expect(204, api.delete(f"/v1/datasets/{large[1]['id']}"))
            eventually(lambda: api.get("/readyz").status_code == 200, "the service is ready")
            api.train(churn)
