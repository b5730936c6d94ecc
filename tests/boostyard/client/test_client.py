"""The Python client against a running service."""

import io
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from boostyard import BoostyardError, BoostyardWarning, Client, RemoteModel
from boostyard.client import connection
from boostyard.progress import ProgressBar
from gpu_core import load_model
from tests.support.deployment import ENDLESS, ROOT, Api, Json, churn_csv, new_name
from tests.support.proxy import Proxy, proxy_to
from tests.support.servers import eventually, free_port
from tests.support.weeks import NEVER_SOON

pytestmark = [
    pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session"),
    pytest.mark.filterwarnings("ignore::boostyard.BoostyardWarning"),
]

QUICK = {"iterations": 10, "depth": 2, "thread_count": 1, "progress": False}


@pytest.fixture(autouse=True)
def _direct(api: Api, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def client(api: Api) -> Iterator[Client]:
    with Client(str(api.base_url)) as client:
        yield client


@pytest.fixture
def proxy(api: Api) -> Iterator[Proxy]:
    with proxy_to(api) as proxy:
        yield proxy


@pytest.fixture
def model(client: Client, trained: Json) -> RemoteModel:
    return client.model(trained["model_id"])


@pytest.fixture
def frame() -> pd.DataFrame:
    return pd.read_csv(io.StringIO(churn_csv()), dtype={"zip": str}, keep_default_na=False, parse_dates=["joined"])


def test_train_shows_progress_and_leaves_the_index_out(
    client: Client, frame: pd.DataFrame, capsys: pytest.CaptureFixture[str]
) -> None:
    shuffled = frame.sample(frac=1, random_state=0).rename_axis("customer")
    model = client.train(shuffled, target="churned", depth=np.int64(3), iterations=12, model_name=new_name())
    assert sorted(model.details.features) == ["age", "joined", "plan", "zip"]
    assert model.details.params["depth"] == 3
    printed = capsys.readouterr()
    assert (printed.out, "12/12 trees" in printed.err, "eval Logloss" in printed.err) == ("", True, True)


def test_progress_bar_gives_time_left_and_keeps_brackets(capsys: pytest.CaptureFixture[str]) -> None:
    with ProgressBar("[/bold]") as bar:
        bar.update(5, 1000, 61.2, {"RMSE": 0.25, "R2": None})
    printed = capsys.readouterr().err
    assert "[/bold]" in printed
    assert "5/1,000 trees  0:01:01 left  RMSE 0.25" in printed


def test_progress_bar_labels_an_upper_bound(capsys: pytest.CaptureFixture[str]) -> None:
    with ProgressBar("Training") as bar:
        bar.update(5, 1000, 61.2, {}, at_most=True)
    assert "at most 0:01:01 left" in capsys.readouterr().err


@pytest.mark.parametrize("labels", [(False, True), (3, 7, 20), ("01", "1"), (0.5, 1.5)])
def test_labels_keep_their_type(client: Client, labels: tuple[object, ...]) -> None:
    numbers = [row % len(labels) for row in range(90)]
    data = {"x": numbers, "y": [labels[number] for number in numbers]}
    model = client.train(data, "y", loss_function="MultiClass", learning_rate=0.5, **QUICK)
    assert [(label, type(label)) for label in model.predict(data).tolist()] == [(y, type(y)) for y in data["y"]]
    assert model.predict_proba(data).argmax(axis=1).tolist() == numbers
    explanation = model.explain(data)
    assert explanation.base_value + explanation.contributions.sum(axis=1) == pytest.approx(model.predict_raw(data))


def test_every_form_of_data_scores_as_the_downloaded_model_does(
    client: Client, model: RemoteModel, churn: Json, frame: pd.DataFrame, tmp_path: Path
) -> None:
    local = load_model(model.download(tmp_path / "model.boostyard"))
    (path := tmp_path / "rows.csv").write_text(churn_csv())
    table = pa.table(frame)
    polars = pl.from_arrow(table).with_columns(pl.col("plan").cast(pl.Categorical))
    stored = client.dataset(churn["name"])
    for rows in (frame, polars, table, table.to_reader(), path, str(path), stored, frame.to_dict("records")):
        assert np.array_equal(model.predict_proba(rows), local.predict_proba(table))
    assert model.predict(frame).tolist() == local.predict(table).tolist()
    assert np.array_equal(model.explain(frame).contributions, local.explain(table).contributions[:, :, 0])
    assert model.importance() == local.importance()
    assert model.evaluate(polars, before_refit=True).metrics == model.evaluate(stored, before_refit=True).metrics
    assert (model.predict(frame[:0]).shape, model.explain(frame[:0]).contributions.shape) == ((0,), (0, 4))


def test_regression_has_values_and_no_probabilities(client: Client, frame: pd.DataFrame) -> None:
    model = client.train(frame[:200], "age", eval_dataset=frame[200:], loss_function="RMSE", **QUICK)
    assert np.array_equal(model.predict(frame), model.predict_raw(frame))
    assert model.evaluate(frame[200:]).metrics["RMSE"] == pytest.approx(model.details.metrics["eval"]["RMSE"])
    unseen = model.evaluate(frame)
    assert (unseen.training_rows, unseen.rows) == (200, len(frame) - 200)
    with pytest.raises(BoostyardError, match="RMSE has no classes"):
        model.predict_proba(frame)


def test_predictions_go_to_a_file_with_kept_columns(model: RemoteModel, frame: pd.DataFrame, tmp_path: Path) -> None:
    odd = 'a, "b" & c'
    path = model.predict_to_file(frame.assign(**{odd: 1}), tmp_path / "out.csv", keep=[odd, "age"])
    assert list(pd.read_csv(path)) == [odd, "age", "prediction", "probability_no", "probability_yes"]
    written = path.read_bytes()
    with pytest.raises(BoostyardError, match="no column 'age'"):
        model.predict_to_file(frame.drop(columns="age"), path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (written, [path])


def test_pandas_missing_values_in_a_row_are_missing(model: RemoteModel) -> None:
    row = {"age": np.nan, "plan": pd.NA, "zip": None, "joined": pd.NaT}
    assert model.predict_raw([row]) == model.predict_raw([dict.fromkeys(row)])


@pytest.mark.parametrize(
    ("rows", "advice"),
    [({"age": 1}, "in a list"), ([[1]], "a dict"), (np.ones((1, 4)), "named"), (pd.Series({"age": 1}), "named")],
)
def test_rows_of_the_wrong_shape_are_told_what_works(model: RemoteModel, rows: object, advice: str) -> None:
    with pytest.raises(TypeError, match=advice):
        model.predict(rows)


def test_download_needs_a_file_name(model: RemoteModel, tmp_path: Path) -> None:
    with pytest.raises(BoostyardError, match="Give the name of a file"):
        model.download(tmp_path)


def test_warnings_point_at_the_callers_line(model: RemoteModel, frame: pd.DataFrame) -> None:
    with pytest.warns(BoostyardWarning, match="plan") as caught:
        model.predict(frame.assign(plan="unheard of"))
    assert caught[0].filename == __file__


def test_an_uploads_warnings_point_at_the_callers_line_too(client: Client, tmp_path: Path) -> None:
    rows = "".join(f"{row},{row if row % 3 else 'none given'},{row % 2}\n" for row in range(60))
    (path := tmp_path / f"{new_name()}.csv").write_text(f"a,mixed,y\n{rows}")
    with pytest.warns(BoostyardWarning, match="mixed") as caught:
        client.train(path, target="y", iterations=2)
    assert {each.filename for each in caught if each.category is BoostyardWarning} == {__file__}


def test_refused_job_carries_the_message_and_leaves_no_upload(client: Client, churn: Json, tmp_path: Path) -> None:
    (path := tmp_path / f"{new_name()}.csv").write_text(churn_csv())
    for data in (path, client.dataset(churn["id"])):
        with pytest.raises(BoostyardError, match=r"dpeth.*depth") as caught:
            client.train(data, "churned", dpeth=3)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.status, [problem.field for problem in error.errors]) == (422, ["params.dpeth"])
    assert (list(client.datasets(path.stem)), client.dataset(churn["id"]).rows) == ([], 300)


def test_failed_job_raises_its_message(client: Client, churn: Json) -> None:
    with pytest.raises(BoostyardError, match=r"Job job_\w+ failed: .*used_ram_limit"):
        client.train(client.dataset(churn["id"]), "churned", used_ram_limit="1kb", **QUICK)


@pytest.mark.parametrize("reference", ["", "..", "{}/aliases/champion", "{}?x", "{}#x"])
def test_a_reference_is_only_text(client: Client, model: RemoteModel, reference: str) -> None:
    with pytest.raises(BoostyardError, match=r"is not a name|There is no model"):
        client.model(reference.format(model.details.name))


def test_unreachable_service_is_named_without_its_password(monkeypatch: pytest.MonkeyPatch) -> None:
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("BOOSTYARD_URL", f"http://user:secret@{address}")
    with Client(retries=0) as client, pytest.raises(BoostyardError, match=f"Cannot reach http://{address} ") as caught:
        client.job("job_1")
    assert caught.value.status is None


def test_lost_replies_neither_append_nor_train_twice(proxy: Proxy, tmp_path: Path) -> None:
    (path := tmp_path / f"{new_name()}.csv").write_text(churn_csv())
    with Client(proxy.url) as client:
        client.upload(path)
        proxy.faults = [("POST /v1/datasets", "drop"), ("POST /v1/jobs", "502"), ("GET /v1/models", "cut")]
        model = client.train(client.upload(path, append=True, allow_duplicate=True), "churned", **QUICK)
        assert [dataset.rows for dataset in client.datasets(path.stem)] == [600, 300]
        assert [job.id for job in client.jobs() if job.model_name == path.stem] == [model.details.job_id]
    assert (proxy.faults, proxy.requests.count("POST /v1/jobs")) == ([], 2)


def test_cut_download_starts_again(proxy: Proxy, trained: Json, tmp_path: Path) -> None:
    with Client(proxy.url) as client:
        model = client.model(trained["model_id"])
        proxy.faults = [("GET", "cut")]
        assert load_model(model.download(tmp_path / "model")).fingerprint == model.details.fingerprint


def test_what_is_unsafe_to_repeat_is_sent_once(proxy: Proxy, frame: pd.DataFrame) -> None:
    proxy.faults = [("DELETE", "drop")]
    with Client(proxy.url) as client, pytest.raises(BoostyardError, match="may have been carried out"):
        client.delete_dataset(client.upload(frame).id)
    assert len(proxy.requests) == 2


def test_wait_outlasts_an_outage_and_reads_a_newer_service(proxy: Proxy, trained: Json) -> None:
    proxy.faults = [("GET", "newer"), ("GET", "drop"), ("GET", "502"), ("GET", "newer")]
    with Client(proxy.url, retries=0) as client:
        job = client.wait(trained["id"], progress=False)
    assert (job.status, job.stop_reason, job.colour) == ("succeeded", "boredom", "green")


def test_ctrl_c_leaves_a_watched_job_and_cancels_a_trained_one(
    client: Client, churn: Json, monkeypatch: pytest.MonkeyPatch
) -> None:
    def interrupted(call: Callable[[], object]) -> str:
        with pytest.raises(KeyboardInterrupt) as caught:
            call()
        return caught.value.__notes__[0]

    def press(*_: object) -> None:
        raise KeyboardInterrupt

    monkeypatch.setattr(ProgressBar, "update", press)
    dataset = client.dataset(churn["id"])
    job = client.submit(dataset, "churned", params=ENDLESS)
    note = interrupted(lambda: client.wait(job.id))
    assert (client.job(job.id).status, client.cancel(job.id).status) == ("running", "cancelled")
    assert f"client.cancel({job.id!r})" in note

    note = interrupted(lambda: client.train(dataset, "churned", **ENDLESS))
    job = next(client.jobs())
    assert (job.status, note) == ("cancelled", f"Job {job.id} was cancelled.")
    client.delete_job(job.id)
    assert next(client.jobs()).id != job.id


def test_lists_follow_their_pages(client: Client, frame: pd.DataFrame, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(connection, "_PAGE_SIZE", 2)
    name = new_name()
    for _ in range(3):
        client.upload(frame, name, column_types={"age": "categorical"})
    versions = [(dataset.version, dataset.columns[0].type) for dataset in client.datasets(name)]
    assert versions == [(3, "categorical"), (2, "categorical"), (1, "categorical")]


def test_schedule_runs_and_its_model_is_promoted_by_hand(client: Client, churn: Json) -> None:
    name = new_name()
    job = {"dataset": churn["name"], "target": "churned", "model_name": name, "params": {"iterations": 5}}
    client.create_schedule(name, NEVER_SOON, job, timezone="Europe/Berlin")
    assert client.change_schedule(name, paused=True).paused
    started = client.run_schedule(name)
    run = eventually(lambda: next((run for run in client.runs(name) if run.outcome != "pending"), None), "it ends")
    assert (run.id, client.schedule(name).last_run) == (started.id, run)

    (model,) = client.models(name)
    model.promote("staging", reason="To try it.")
    assert "staging" in model.details.aliases
    assert client.model(f"{name}@staging").details.id == run.model_id
    client.delete_schedule(name)
    assert name not in [schedule.name for schedule in client.schedules()]
    with pytest.raises(BoostyardError, match="staging"):
        client.delete_model(f"{name}@1")


def test_importing_the_client_loads_nothing_heavy() -> None:
    code = "import sys; from boostyard import Client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert {"httpx", "numpy", "pyarrow", "numba", "fastapi"} & set(loaded.split()) == {"httpx"}
