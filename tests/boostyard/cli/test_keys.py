from pathlib import Path

import pytest

from tests.support.deployment import Deployment


@pytest.mark.slow
def test_key_made_before_the_first_start_manages_the_running_service(boostyard, tmp_path, monkeypatch):
    monkeypatch.delenv("BOOSTYARD_API_KEY", raising=False)
    assert "no database" in boostyard("keys", "list").error()
    assert not Path("boostyard-data").exists()
    [secret] = boostyard("keys", "create", "--name=operator").text.splitlines()
    with Deployment(tmp_path, {}) as deployment:
        url = f"--url={deployment.listen('api').base_url}"
        assert "BOOSTYARD_API_KEY" in boostyard("jobs", "list", url).error()
        monkeypatch.setenv("BOOSTYARD_API_KEY", secret)
        reader = boostyard("keys", "create", "--role=read", "--json", url).json
        assert reader["id"] in boostyard("keys", "revoke", reader["id"]).text
        listed = boostyard("keys", "list", "--json", url).json
        assert [key["name"] for key in listed if key["is_own"]] == ["operator"]
        assert [key | {"is_own": False} for key in listed] == boostyard("keys", "list", "--json").json
        assert [(key["role"], bool(key["revoked_at"])) for key in listed] == [("read", True), ("admin", False)]
        assert "not both" in boostyard("keys", "list", "--data-dir=.", url).error(2)
    assert "operator" in boostyard("keys", "list").text
    assert secret not in boostyard("keys", "revoke", secret).error()
