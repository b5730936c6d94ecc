"""Yes and no are booleans in a feature, and labels in a target."""

import pytest

from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.models.training_rows import store_training_rows, trained_on
from tests.support.deployment import new_name
from tests.support.saving import as_text

ANSWERS = {"paid": ["Yes", "No", "no", None] * 10, "x": list(range(40)), "y": ["Yes", "No"] * 20}


def kind_of_paid(service, dataset, **fields):
    with service.plan(dataset, **fields) as plan:
        return plan.columns[0].kind


def test_a_target_keeps_its_labels_as_typed(service):
    model = service.train(service.upload(as_text(ANSWERS))).model
    reply = service.predict(service.serve(model), [{"paid": paid, "x": 1} for paid in ("YES", True, "no")])
    assert (reply["classes"], reply["predictions"]) == (["No", "Yes"], ["Yes", "Yes", "No"])


@pytest.mark.parametrize("codes", [["NO", "SE"], ["NO", "NA"], ["NO", None], ["yes", "no", "no", "maybe"]])
def test_no_among_other_codes_is_a_category(service, codes):
    dataset = service.upload(as_text(ANSWERS | {"paid": (cells := (codes * 20)[:40])}))
    assert (kind_of_paid(service, dataset), service.table(dataset)["paid"].to_pylist()) == ("categorical", cells)


def test_the_choice_of_categories_is_kept_and_inherited(service):
    content = as_text(ANSWERS)
    for chosen, kind in (({}, "numeric"), ({"paid": "categorical"}, "categorical")):
        versions = [service.upload(content, name=(name := new_name()), column_types=chosen)]
        versions += [service.upload(content, name=name)]
        versions += [service.upload(content, name=name, append=True, allow_duplicate=True)]
        assert [kind_of_paid(service, version) for version in versions] == [kind] * 3
    assert kind_of_paid(service, service.upload(content), cat_features=[0]) == "categorical"


def test_options_for_numbers_apply_to_it(service):
    assert kind_of_paid(service, service.upload(as_text(ANSWERS)), monotone_constraints={"paid": 1}) == "numeric"


def test_an_eval_set_may_use_the_other_spelling(service):
    spellings = [service.upload(as_text(table)) for table in (ANSWERS, ANSWERS | {"paid": [True, False] * 20})]
    for learn, held_out in (spellings, spellings[::-1]):
        with service.plan(learn, eval_dataset=held_out) as plan:
            assert plan.eval.column("paid")[:2].to_pylist() == [1, 0]


def test_a_model_recognises_its_training_rows_in_the_stored_text(service):
    storage, dataset = service.context.storage, service.upload(as_text(ANSWERS))
    with service.plan(dataset) as plan, open_dataset(storage, dataset["id"]) as stored:
        store_training_rows(storage, "mdl_answers", plan, None)
        assert trained_on(storage, "mdl_answers", stored).all()
