"""A model's figures: each with its unit, its direction and a guess's score, and judged as what its loss predicts."""

import numpy as np
import pandas as pd
import pytest

from gpu_core.objectives.losses import LOSSES
from tests.support.deployment import new_name

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
QUICK = {"iterations": 20, "learning_rate": 0.3, "depth": 2}


def homes(seed):
    """The price and the grade follow from the size. The colour follows from nothing, and one has 60% of the rows."""
    random = np.random.default_rng(seed)
    size, row = random.random(300), np.arange(300)
    price = 100 + 200 * size + random.normal(0, 20, 300)
    colour = random.permutation(np.array([MARKUP] * 3 + ["red", "blue"])[row % 5])
    return pd.DataFrame({"size": size, "street": row // 5, "price": price, "grade": price // 100, "colour": colour})


NEW = homes(1)


@pytest.fixture(scope="module")
def train(api):
    """Trains on one table, with `NEW` as the eval rows, and returns the model's page."""
    learn, new = (api.upload(rows.to_csv(index=False), name=new_name()) for rows in (homes(0), NEW))

    def trained(target, loss, group_id=None):
        ignored = [name for name in NEW if name not in ("size", target, group_id)]
        params = QUICK | {"loss_function": loss, "ignored_features": ignored}
        job = api.train(learn, target, params=params, eval_dataset=new["id"], group_id=group_id, model_name=new_name())
        return f"/models/{job['model_name']}"

    return trained


def tile(page, title):
    return page.locator(".leading > div").filter(has=page.get_by_text(title, exact=True))


def test_a_regression_leads_with_its_errors_and_has_one_unit_for_a_metric_on_every_page(page, api, train):
    address = train("price", "MAPE")
    page.goto(address)
    expect(page.locator(".leading dt")).to_have_text(["MAPE", "SMAPE", "MAE"])
    shown = f"{100 * api.get(f'/v1{address}').json()['metrics']['eval']['MAPE']:.4g}%"
    expect(tile(page, "MAPE")).to_contain_text(shown)
    expect(tile(page, "SMAPE")).to_contain_text("%Lower is better")
    expect(tile(page, "MAE")).to_contain_text("In units of price, lower is better")
    expect(page.locator(".card .notice")).to_have_count(0)
    expect(page.get_by_role("row", name="RMSE")).to_be_hidden()
    page.get_by_text("Other metrics").click()
    expect(page.get_by_role("row", name="RMSE")).to_be_visible()
    page.goto("/models")
    expect(page.get_by_role("row", name=address.removeprefix("/models/"))).to_contain_text(f"MAPE {shown}")


def test_only_a_mean_is_judged_by_r2_and_a_quantile_by_its_coverage(page, api, train):
    page.goto(train("price", "RMSE"))
    expect(tile(page, "RMSE")).to_contain_text(f"Constant guess: {NEW.price.std(ddof=0):.4g}")
    expect(tile(page, "R2")).to_contain_text("Constant guess: 0Higher is better")
    expect(page.get_by_role("img", name="Calibration")).to_be_visible()

    page.goto(address := train("price", "Quantile:alpha=0.9"))
    predicted = api.post(f"/v1{address}/predict", json={"rows": NEW.to_dict("records")}).json()["predictions"]
    expect(page.get_by_text("Predicts price (90% quantile)")).to_be_visible()
    expect(page.locator(".leading dt")).to_have_text(["Coverage", "Pinball loss (Quantile)"])
    expect(tile(page, "Coverage")).to_contain_text(f"{100 * (NEW.price <= predicted).mean():.3g}%Should be 90%")
    expect(page.get_by_text("only other rows test the coverage")).to_be_visible()
    expect(page.get_by_text("R2", exact=True)).to_have_count(0)
    expect(page.get_by_role("img", name="Calibration")).to_have_count(0)


def test_a_classifier_that_has_learned_nothing_is_said_to_be_like_a_guess(page, train):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(train("colour", "MultiClass"))
    expect(tile(page, "Accuracy")).to_contain_text("Constant guess: 60%")
    expect(page.locator(".card .notice.warning")).to_contain_text(
        "Accuracy, the model is no better than a constant guess"
    )
    expect(page.get_by_text(f"always predicts “{MARKUP}”, the commonest class")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_count_is_judged_by_the_deviance_that_it_explains(page, train):
    page.goto(train("grade", "Poisson"))
    expect(page.locator(".leading dt")).to_have_text(["Poisson", "RMSE", "R2"])
    expect(tile(page, "Poisson")).to_contain_text("% of the deviance")


def test_a_ranker_is_compared_with_a_random_order(page, train):
    page.goto(train("grade", "YetiRank", "street"))
    expect(tile(page, "NDCG")).to_contain_text("Random order: 0.8")


def test_every_loss_is_named_for_what_it_predicts_in_a_model_and_in_a_dry_run(page):
    expected = {
        "RMSE": "regression",
        "MAE": "median",
        "Quantile": "median",
        "Quantile:delta=0; alpha=0.025": "2.5% quantile",
        "MultiQuantile:alpha=0.1,0.5,0.9": "10%, 50% and 90% quantiles",
        "MultiQuantile:alpha=0.2,0.4,0.6,0.8": "4 quantiles",
        "Expectile": "regression",
        "Expectile:alpha=0.8": "80% expectile",
        "Lq:q=1": "median",
        "Huber:delta=1": "robust regression",
        "Tweedie:variance_power=1.5": "Tweedie regression",
        "MultiLogloss": "multilabel classification",
    }
    page.goto("/models")
    script = "async (subjects) => subjects.map((await import('/static/pages/models/outputs.js')).taskName)"
    models = [{"loss_function": loss, "output": LOSSES[loss.partition(":")[0]].output} for loss in expected]
    dry_runs = [{"output": model["output"], "resolved_params": model} for model in models]
    assert page.evaluate(script, models) == page.evaluate(script, dry_runs) == list(expected.values())
