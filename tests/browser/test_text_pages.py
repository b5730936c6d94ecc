"""Text and embeddings on the dataset's and the model's pages."""

import pytest

from tests.support.deployment import new_name
from tests.support.reviews import as_csv, reviews

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


def test_text_and_vectors_are_described_charted_and_typed_in(page, api):
    dataset = api.upload(as_csv(reviews(200)), name=new_name())
    page.goto(f"/datasets/{dataset['id']}")
    expect(page.get_by_label("Type of note")).to_have_value("text")
    for words in ("199 different sentences", "8 to 9 words", "Vectors of length 3"):
        expect(page.get_by_text(words)).to_be_visible()

    job = api.train(dataset, "y", params={"iterations": 10, "depth": 3, "learning_rate": 0.5})
    page.goto(f"/models/{job['model_id']}")
    expect(page.get_by_role("img", name="SHAP summary").locator(".trace")).to_have_count(2)
    page.goto(f"/models/{job['model_id']}?tab=predict")
    for note, vector, label in (("Witty,\nsuperb!", "[1, 1, 1]", "1"), ("Dull and awful", "0 0 0", "0")):
        page.get_by_label("note", exact=True).fill(note)
        page.get_by_role("textbox", name="vector").fill(vector)
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("output")).to_have_text(label)
    page.get_by_role("textbox", name="vector").fill("[1, 2]")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text("length 2")
