"""Metrics on labelled traffic, of what was served and of a candidate."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tests.support.deployment import expect
from tests.support.traffic import LOG, frame, labels, requests, send, trained
from tests.support.weeks import customers


def test_live_metrics_are_those_of_what_was_served(served):
    served.predict(requests(1900, 2000))
    assert served.configure(**LOG) == LOG | {"keep_days": 90}
    first = served.predict(requests(2000, 2500))
    served.service.train_by_hand(served.name, eval_fraction=0.5)
    scores = np.concatenate([first, served.predict(customers(2500, 3500, "flipped"))])
    before = served.report()
    assert (before["logged_rows"], before["labelled_rows"], before["metrics"]) == (1500, 0, {})
    served.label(labels(1900, 3500))
    report, truth = served.report(), frame(2000, 3500).churned == "yes"
    assert (report["rows"], report["labelled_rows"], report["unmatched_labels"]) == (1600, 1500, 100)
    assert report["metrics"]["Logloss"] == pytest.approx(log_loss(truth, scores))
    assert report["metrics"]["AUC"] == pytest.approx(roc_auc_score(truth, scores))
    assert [(each["version"], each["labelled_rows"]) for each in report["versions"]] == [(2, 1000), (1, 500)]
    assert report["versions"][1]["metrics"]["Logloss"] == pytest.approx(log_loss(truth[:500], first))
    assert report["versions"][1]["holdout_metrics"]["Logloss"] == pytest.approx(
        served.model["metrics"]["eval"]["Logloss"]
    )
    assert sum(period["labelled_rows"] for period in report["periods"]) == 1500
    second = scores[500:]
    assert before["estimated_metrics"]["Accuracy"] == pytest.approx(np.maximum(second, 1 - second).mean())
    assert not served.events()
    expect(204, served.api.delete(f"{served.path}@1"))
    assert served.report()["metrics"] == report["metrics"]


def test_a_candidate_is_scored_on_the_logged_rows_that_it_did_not_learn(served):
    served.configure(**LOG)
    theirs = served.predict(requests(2000, 3000))
    served.label(labels(2000, 3000))
    served.api.upload(customers(0, 2400), name=served.name)
    served.service.train_by_hand(served.name)
    ours, truth = served.predict(requests(2000, 3000), monitor="false"), frame(2400, 3000).churned == "yes"
    result = expect(200, served.api.get(f"{served.path}/monitor/compare", params={"model": f"{served.name}@2"}))
    assert (result["rows"], result["labelled_rows"], result["training_rows"]) == (1000, 600, 400)
    assert result["mean_difference"] == pytest.approx(abs(ours - theirs).mean())
    assert result["changed_labels"] == np.mean((ours > 0.5) != (theirs > 0.5))
    assert result["metrics"]["Logloss"] == pytest.approx(log_loss(truth, ours[400:]))
    assert result["served_metrics"]["Logloss"] == pytest.approx(log_loss(truth, theirs[400:]))


def test_a_rankers_metrics_leave_out_only_the_rows_without_a_group(service):
    table = frame(0, 400).assign(churned=lambda rows: (rows.churned == "yes") * 1, town=np.arange(400) // 10)
    params = {"loss_function": "YetiRank", "iterations": 5}
    served = trained(service, table[:300], id_column="customer", group_id="town", params=params)
    send(served, table[300:390].rename(columns={"town": "Town"}))
    served.label(table[300:390].to_csv(index=False))
    grouped = served.report()["metrics"]
    send(served, table[390:].drop(columns="town"))
    served.label(table[390:].to_csv(index=False))
    report = served.report()
    assert report["metrics"] == grouped and grouped["NDCG"] > 0
    assert report["warnings"] == ["The metrics leave out 10 labelled rows, which have no 'town'."]
