"""Sources and webhooks, against a file and a receiver that the test owns."""

import json
from pathlib import Path

import pytest

from tests.support.command import QUICK, Command
from tests.support.deployment import Deployment
from tests.support.receiver import receiving
from tests.support.servers import eventually


@pytest.mark.slow
def test_pulled_rows_train_a_model_and_a_webhook_hears_of_it(
    boostyard: Command, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    sources = json.dumps({"export": {"kind": "file", "path": str(tmp_path / "churn.csv")}})
    with (
        receiving() as receiver,
        Deployment(tmp_path, {"BOOSTYARD_SOURCES": sources, "BOOSTYARD_WEBHOOK_HOSTS": receiver.host}) as deployment,
    ):
        monkeypatch.setenv("BOOSTYARD_URL", str(deployment.listen("serve", "--device=cpu").base_url))
        assert boostyard("datasets", "sources", "--json").json == [{"name": "export", "kind": "file"}]
        for _ in range(2):
            assert boostyard("datasets", "pull", "export", "weekly").text.startswith("weekly@1 holds")
        webhook = boostyard("webhooks", "create", f"http://{receiver.host}/", "--event=job.succeeded", "--json").json
        assert webhook["secret"].startswith("whsec_")
        assert boostyard("webhooks", "list").text.split()[3:] == [webhook["id"], webhook["url"], "job.succeeded"]
        assert boostyard("train", "weekly", *QUICK).code == 0
        eventually(lambda: "delivered" in boostyard("webhooks", "deliveries", webhook["id"]).text, "it is delivered")
        assert boostyard("webhooks", "delete", webhook["id"]).code == 0
        assert boostyard("webhooks", "list", "--json").json == []
