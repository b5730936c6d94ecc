"""Spoiled weeks and changed worlds, as a schedule at its defaults meets them."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from app.cleanup.retention import prune_versions
from app.schedules.scheduler import advance_runs
from tests.support.deployment import expect, new_name
from tests.support.stepped_service import stepped_service
from tests.support.weeks import PARAMS, add_schedule, begin_run, champion_id, customers

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")


@pytest.fixture(scope="module")
def service(settings, tmp_path_factory):
    with stepped_service(settings, tmp_path_factory.mktemp("screening")) as service:
        yield service


class Weekly:
    """A schedule that has its first champion."""

    def __init__(self, service, rows, job=None, **fields):
        self.service, self.api = service, service.api
        self.name = self.api.upload(rows, name=new_name())["name"]
        self.path = add_schedule(self.api, self.name, job, **fields)
        self.first = service.run(self.path)
        assert self.first["outcome"] == "promoted", self.first["reason"]

    def append(self, rows):
        self.api.upload(rows, name=self.name, append="true")
        return self.service.run(self.path)

    def replace(self, rows):
        self.api.upload(rows, name=self.name)
        return self.service.run(self.path)

    def batches(self):
        return self.api.items(f"{self.path}/set-aside")

    def rows_learned(self):
        body = {"dataset": self.name, "unseen_only": False}
        return expect(200, self.api.post(f"/v1/models/{self.name}@champion/evaluate", json=body))["training_rows"]


def joined(first, *others):
    return first + "".join(other.partition("\n")[2] for other in others)


def as_csv(columns):
    pyarrow.csv.write_csv(pa.table(columns), file := io.BytesIO())
    return file.getvalue().decode()


def columns_of(text):
    return pyarrow.csv.read_csv(io.BytesIO(text.encode())).to_pydict()


def shuffled(values):
    return np.random.default_rng(1).permutation(values)


def prices(start, stop, change=lambda price, size, age: price):
    """A CSV file of sales, in order of their day."""
    size, age, noise = np.random.default_rng(start).uniform(0, 1, (3, stop - start))
    price = change(100 + 80 * size + 10 * noise, size, age)
    return as_csv({"day": np.arange(start, stop), "size": size, "age": age, "price": price})


def few_categories(seed, rows=500, flipped=False):
    """A table whose rows repeat by nature."""
    random = np.random.default_rng(seed)
    shop, shelf = random.integers(0, 4, (2, rows))
    sold = (shop + shelf + 0.6 * random.logistic(size=rows) > 3) ^ flipped
    return as_csv({"shop": np.array(list("abcd"))[shop], "shelf": np.array(list("wxyz"))[shelf], "sold": sold})


PRICES = {"target": "price", "id_column": None}
SALES = {"target": "sold", "id_column": None}


@pytest.mark.parametrize("labels", ["shuffled", "flipped", "constant"])
def test_spoiled_week_is_set_aside_and_the_next_is_promoted_without_it(service, labels):
    weekly = Weekly(service, customers(0, 6000))
    spoiled = weekly.append(customers(6000, 6300, labels))
    (batch,) = weekly.batches()
    assert (spoiled["outcome"], spoiled["set_aside"], spoiled["job_id"]) == ("rejected", [batch["id"]], None)
    assert (batch["dataset"], batch["rows"], batch["status"]) == (f"{weekly.name}@2", 300, "set_aside")
    assert f"{weekly.name}@2" in spoiled["reason"]
    assert champion_id(service.api, weekly.name) == weekly.first["model_id"]
    assert service.run(weekly.path)["outcome"] == "skipped"

    sound = weekly.append(customers(6300, 6600))
    assert (sound["outcome"], sound["set_aside"], sound["left_out_rows"]) == ("promoted", [], 300)
    assert weekly.rows_learned() == 6300


def test_spoiled_week_is_found_when_a_restored_database_names_files_that_are_gone(service):
    weekly = Weekly(service, customers(0, 6000))
    service.context.storage.delete("schedules")
    assert weekly.append(customers(6000, 6300, "flipped"))["outcome"] == "rejected"
    assert [batch["rows"] for batch in weekly.batches()] == [300]


def test_one_run_keeps_the_sound_append_and_sets_the_spoiled_one_aside(service):
    weekly = Weekly(service, customers(0, 2000))
    service.api.upload(customers(2000, 2400, "shuffled"), name=weekly.name, append="true")
    run = weekly.append(customers(2400, 2800))
    assert (run["outcome"], len(run["set_aside"]), weekly.rows_learned()) == ("promoted", 1, 2400)


def test_accepted_batch_is_learned_by_the_next_run(service):
    weekly = Weekly(service, customers(0, 2000))
    (batch,) = weekly.append(customers(2000, 2400, "flipped"))["set_aside"]
    assert expect(200, service.api.post(f"{weekly.path}/set-aside/{batch}/accept"))["status"] == "accepted"
    run = service.run(weekly.path)
    assert (run["outcome"], run["left_out_rows"], weekly.rows_learned()) == ("promoted", 0, 2400)
    expect(404, service.api.post(f"{weekly.path}/set-aside/nonsense/accept"))


@pytest.mark.parametrize("id_column", ["customer", None])
def test_old_labels_that_an_upload_rewrites_are_suspect_until_they_are_corrected(service, id_column):
    weekly = Weekly(service, customers(0, 3000), {"id_column": id_column})
    run = weekly.replace(joined(customers(0, 500), customers(500, 1000, "shuffled"), customers(1000, 3000)))
    assert (run["outcome"], "relabelled rows" in run["reason"]) == ("rejected", True)

    run = weekly.replace(customers(0, 3400))
    (batch,) = weekly.batches()
    assert (run["outcome"], run["left_out_rows"], batch["status"]) == ("promoted", 0, "gone")
    expect(409, service.api.post(f"{weekly.path}/set-aside/{batch['id']}/accept"))


def test_features_joined_to_the_wrong_ids_are_suspect_but_updated_ones_are_not(service):
    weekly = Weekly(service, customers(0, 2000))
    rows = columns_of(customers(0, 2000))
    run = weekly.replace(as_csv(rows | {name: shuffled(rows[name]) for name in ("age", "spend", "plan")}))
    assert (run["outcome"], "updated rows" in run["reason"]) == ("rejected", True)
    run = weekly.replace(as_csv(rows | {"age": np.add(rows["age"], 1)}))
    assert (run["outcome"], run["left_out_rows"]) == ("promoted", 0)


def test_late_outcome_does_not_hide_a_stretch_of_overwritten_labels(service):
    weekly = Weekly(service, customers(0, 3000))
    rows = columns_of(joined(customers(0, 800, "constant"), customers(800, 3000)))
    rows["churned"][rows["churned"].index("no", 2990)] = "yes"
    assert weekly.replace(as_csv(rows))["left_out_rows"] == pytest.approx(800, abs=10)


def test_batch_that_loses_a_row_is_checked_again_by_itself(service):
    weekly = Weekly(service, customers(0, 2000))
    weekly.replace(joined(customers(0, 2000), spoiled := customers(2000, 2400, "shuffled")))
    shorter = "".join(spoiled.splitlines(keepends=True)[:-1])
    run = weekly.replace(joined(customers(0, 2000), shorter, customers(2400, 3600)))
    assert (run["outcome"], run["left_out_rows"]) == ("promoted", 399)


def test_new_schedule_does_not_take_what_the_last_one_set_aside_for_history(service):
    weekly = Weekly(service, customers(0, 2000))
    weekly.append(customers(2000, 2400, "flipped"))
    weekly.append(customers(2400, 2800))
    expect(204, service.api.delete(weekly.path))
    assert service.run(add_schedule(service.api, weekly.name))["left_out_rows"] == 400


def test_spoiled_week_is_found_in_a_sliding_window_of_rows_that_repeat(service):
    weeks = [few_categories(seed) for seed in range(6)]
    weekly = Weekly(service, joined(*weeks), SALES)
    run = weekly.replace(joined(*weeks[1:], few_categories(6, flipped=True)))
    assert (run["outcome"], run["left_out_rows"]) == ("rejected", 500)


def test_rows_that_repeat_can_be_judged_on_an_eval_dataset(service):
    eval_dataset = service.api.upload(few_categories(1), name=new_name())["name"]
    assert Weekly(service, few_categories(0, 2000), SALES | {"eval_dataset": eval_dataset}).first["rows"] == 500


def test_one_stray_label_is_set_aside_and_the_target_stays_binary(service):
    weekly = Weekly(service, customers(0, 2000))
    rows = columns_of(customers(2000, 2400))
    rows["churned"][5] = "unknown"
    run = weekly.append(as_csv(rows))
    assert (run["outcome"], run["left_out_rows"]) == ("promoted", 1)


def test_each_of_several_targets_is_checked(service):
    weekly = Weekly(service, prices(0, 1500), PRICES | {"target": ["price", "age"]})
    run = weekly.append(as_csv(columns_of(prices(1500, 2000)) | {"age": np.zeros(500)}))
    assert (run["outcome"], "in 'age'" in run["reason"]) == ("rejected", True)


def test_spoiled_week_is_set_aside_in_a_job_with_a_baseline(service):
    weekly = Weekly(service, prices(0, 1500), PRICES | {"baseline": "age"})
    assert weekly.append(prices(1500, 1900, lambda price, *_: shuffled(price)))["left_out_rows"] == 400


def test_ranking_labels_are_checked_within_their_groups(service):
    def queries(start, stop, size, change=lambda labels: labels):
        random, count = np.random.default_rng(start), (stop - start) // size
        match, popularity = random.uniform(size=(count, size)), random.uniform(size=(count, 1)).repeat(size, axis=1)
        columns = {"match": match, "popularity": popularity, "relevance": change(2 * match + 5 * popularity)}
        return as_csv({name: cells.ravel() for name, cells in columns.items()} | {"q": np.arange(start, stop) // size})

    job = {"target": "relevance", "id_column": None, "group_id": "q", "params": PARAMS | {"loss_function": "YetiRank"}}
    weekly = Weekly(service, queries(0, 2000, 10), job)
    spoiled = weekly.append(queries(2000, 2500, 10, lambda labels: np.random.default_rng(0).permuted(labels, axis=1)))
    assert (spoiled["outcome"], spoiled["left_out_rows"]) == ("rejected", 500)
    assert weekly.append(queries(90_000, 90_200, 100))["outcome"] == "promoted"  # too few groups to compare on


def test_time_column_does_not_hide_a_spoiled_week_after_a_change(service):
    weekly = Weekly(service, prices(0, 2000), PRICES | {"time_column": "day", "params": PARAMS | {"iterations": 100}})
    assert weekly.append(prices(2000, 2500, lambda price, size, age: 90 * age))["outcome"] == "promoted"
    assert weekly.append(prices(2500, 3000, lambda price, size, age: shuffled(90 * age)))["outcome"] == "rejected"


def test_second_week_of_the_same_ids_is_new_to_the_champion(service):
    weekly = Weekly(service, customers(0, 1000))
    rows = columns_of(customers(1000, 2000)) | {"customer": range(1000)}
    service.api.upload(as_csv(rows), name=weekly.name, append="true")
    assert weekly.rows_learned() == 1000


def test_batch_stays_set_aside_when_the_rows_come_in_another_order(service):
    weekly = Weekly(service, customers(0, 2000))
    spoiled = customers(2000, 2400, "shuffled")
    weekly.append(spoiled)
    run = weekly.replace(joined(customers(2400, 2800), spoiled, customers(0, 2000)))
    assert (run["outcome"], run["set_aside"], run["left_out_rows"]) == ("promoted", [], 400)


@pytest.mark.parametrize("time_column", [None, "day"])
@pytest.mark.parametrize(
    "change",
    [
        lambda price, size, age: price + 100,
        lambda price, size, age: price * 1.5,
        lambda price, size, age: 200 - 90 * age,
    ],
    ids=["level", "scale", "relationship"],
)
def test_changed_world_is_promoted_and_learned(service, change, time_column):
    job = PRICES | {"time_column": time_column, "params": PARAMS | {"iterations": 100}}
    weekly = Weekly(service, prices(0, 1500), job)
    run = weekly.append(prices(1500, 2000, change))
    assert (run["outcome"], run["set_aside"], weekly.rows_learned()) == ("promoted", [], 2000)
    following = service.api.upload(prices(2000, 2500, change), name=new_name())["id"]
    before, after = (
        expect(200, service.api.post(f"/v1/models/{model}/evaluate", json={"dataset": following}))["metrics"]["RMSE"]
        for model in (weekly.first["model_id"], run["model_id"])
    )
    assert after < before / 4


def test_fall_in_the_latest_rows_does_not_cut_the_refit_short(service):
    def fallen(price, *_):
        return 0.2 * price

    errors = []
    following = service.api.upload(prices(2000, 2500, fallen), name=new_name())["id"]
    for time_column in (None, "day"):
        weekly = Weekly(service, prices(0, 1600), PRICES | {"time_column": time_column})
        model = weekly.append(prices(1600, 2000, fallen))["model_id"]
        errors.append(expect(200, service.api.post(f"/v1/models/{model}/evaluate", json={"dataset": following})))
    assert errors[1]["metrics"]["RMSE"] == pytest.approx(errors[0]["metrics"]["RMSE"], rel=0.03)


def test_challenger_that_needs_a_new_column_is_rejected_with_the_way_to_promote_it(service):
    weekly = Weekly(service, customers(0, 2000, without="plan"))
    run = weekly.replace(customers(0, 2400))
    assert (run["outcome"], "'plan'" in run["reason"]) == ("rejected", True)
    assert f"force the promotion of {weekly.name}@2" in run["reason"]


def test_challenger_whose_replies_have_another_form_is_rejected(service):
    weekly = Weekly(service, prices(0, 1600), PRICES, promotion={"metric": "RMSE"})
    params = {"iterations": 40, "loss_function": "RMSEWithUncertainty"}
    expect(200, service.api.patch(weekly.path, json={"job": {"params": params}}))
    run = weekly.append(prices(1600, 2000))
    assert (run["outcome"], "another form" in run["reason"]) == ("rejected", True), run


def test_bare_name_never_means_a_version_that_is_unjudged_or_rejected(service):
    weekly = Weekly(service, customers(0, 1000), promotion={"min_gain": 1})

    def versions():
        named = (expect(200, service.api.get(f"/v1/models/{weekly.name}{at}")) for at in ("", "@latest", "@2"))
        return [(model["version"], model["gate"]) for model in named]

    service.api.upload(customers(1000, 1400), name=weekly.name, append="true")
    run = begin_run(service.api, weekly.path)
    advance_runs(service.context, prune_versions)
    service.supervisor.run_queued_jobs()
    assert versions() == [(1, "promoted"), (1, "promoted"), (2, "pending")]
    service.finish(run)
    assert versions() == [(1, "promoted"), (1, "promoted"), (2, "rejected")]


def test_empty_alias_is_filled_again_but_not_with_spoiled_rows(service):
    weekly = Weekly(service, customers(0, 2000))
    alias = f"/v1/models/{weekly.name}/aliases/champion"
    expect(204, service.api.delete(alias))
    assert service.run(weekly.path)["outcome"] == "promoted"
    expect(204, service.api.delete(alias))
    assert weekly.append(customers(2000, 2400, "flipped"))["outcome"] == "rejected"
    assert (service.run(weekly.path)["outcome"], weekly.rows_learned()) == ("promoted", 2000)
