"""Receiving labels, and matching them to logged rows."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import select

from app.monitoring.checks import check_due
from app.monitoring.tables import LogFile, Monitor
from tests.support.deployment import expect
from tests.support.traffic import LOG, frame, labels, requests, send, trained


def test_a_label_belongs_to_the_last_row_before_it_and_a_later_one_replaces_it(served):
    served.configure(**LOG)
    young, old = (requests(0, 1).assign(customer="007", age=age) for age in (18, 79))
    [first], between = served.predict(young), datetime.now(UTC)
    [second] = served.predict(old)

    def total_loss():
        report = served.report()
        return report["labelled_rows"], pytest.approx(report["labelled_rows"] * report["metrics"]["Logloss"])

    served.label([{"customer": "007", "churned": "no"}, {"customer": 7, "churned": "no"}])
    assert total_loss() == (1, -np.log(1 - second))
    served.label("Customer;churned\n007;no\n007;yes\n")
    assert total_loss() == (1, -np.log(second))
    served.label("customer,churned\n007,yes\n", served_before=between.isoformat())
    assert total_loss() == (2, -np.log(second) - np.log(first))
    assert served.report()["unmatched_labels"] == 1


def test_bad_labels_are_refused_with_their_cause(served):
    assert "`id_column`" in served.label(labels(0, 5), 409)["detail"]
    served.configure(**LOG)
    assert "'churned'" in served.label("customer,churn\n1,yes\n", 422)["detail"]
    assert "'maybe'" in served.label("customer,churned\n1,maybe\n", 422)["detail"]
    reply = served.label("customer,churned\n1,yes\n,no\n3,\n")
    assert (reply["labels"], len(reply["warnings"])) == (1, 2)
    expect(404, served.api.get("/v1/models/unheard-of/monitor"))
    expect(422, served.api.get(f"{served.path}/monitor", params={"since": "2999-01-01"}))


def test_an_id_column_that_cannot_work_is_refused_or_pointed_out(served):
    assert "target" in expect(422, served.api.put(f"{served.path}/monitor", json={"id_column": "churned"}))["detail"]
    served.configure(log=True, id_column="custmer")
    served.predict(requests(0, 5))
    assert "'custmer'" in served.report()["warnings"][0]


def test_a_label_finds_its_row_in_a_wide_request_and_however_its_accents_are_composed(served):
    served.configure(**LOG)
    others = pd.DataFrame({f"other {number}": [1, 2] for number in range(250)})
    send(served, others.join(requests(0, 2).assign(customer=["a", "b"])))
    served.predict(requests(0, 1).assign(customer="Zoe\u0308"))
    served.label([{"customer": customer, "churned": "no"} for customer in ("a", "b", "Zo\xeb")])
    assert served.report()["labelled_rows"] == 3


def test_labels_that_repeat_are_stored_once(served):
    def stored_rows():
        with served.service.context.database.read() as session:
            own = select(LogFile.rows).join(Monitor).where(Monitor.name == served.name, LogFile.kind == "labelled")
            return sum(session.scalars(own))

    served.configure(**LOG)
    served.predict(requests(0, 20))
    reply = served.label("customer,churned\n1,no\n2,no\n1,yes\n")
    assert reply["labels"] == 2 and "1 of 3 labels are replaced" in reply["warnings"][0]
    served.label("customer,churned\n1,yes\n2,no\n3,no\n")
    assert stored_rows() == 3
    before = served.report()["metrics"]
    for label in ("no", "yes"):
        served.label(f"customer,churned\n1,{label}\n")
    assert (stored_rows(), served.report()["metrics"], served.report()["unmatched_labels"]) == (5, before, 0)
    served.label(labels(0, 1), served_before="0001-01-01T00:00:00+05:00")
    assert served.report()["unmatched_labels"] == 1


@pytest.mark.parametrize(("classes", "kept"), [(["no", "yes"], 2), (["no", "yes", "later"], 3)])
def test_only_a_multiclass_model_takes_labels_of_a_new_class(service, classes, kept):
    served = trained(service, frame(0, 300).assign(churned=np.resize(classes, 300)), id_column="customer")
    send(served, requests(300, 303))
    assert served.label("customer,churned\n300,no\n301,yes\n302,maybe\n")["labels"] == kept
    report = served.report()
    assert report["labelled_rows"] == kept and len(report["warnings"]) == kept - 2


def test_labels_are_matched_only_after_the_rows_before_them_are_stored(served):
    served.configure(**LOG)
    served.predict(requests(0, 10))
    expect(200, served.api.post(f"{served.path}/labels?wait=0", content=labels(0, 10)))
    check_due(served.service.context, datetime.now(UTC) + timedelta(seconds=10))
    assert served.report()["labelled_rows"] == 10
