import json
from pathlib import Path

from gpu_core import load_model
from tests.support.reviews import as_csv, as_json_lines, reviews


def test_text_and_vectors_train_and_score_with_no_server(boostyard):
    new = reviews(8, seed=1)  # Too few for the sentences to be recognised.
    Path("reviews.csv").write_text(as_csv(reviews()))
    Path("new.jsonl").write_text(as_json_lines(new))
    quick = ("--iterations=5", "--learning-rate=0.5", "--device=cpu")
    assert boostyard("train", "reviews.csv", "-t", "y", "--eval-data=new.jsonl", *quick).text
    model = load_model("model.boostyard")
    assert {column.name: column.kind for column in model.columns} == {"note": "text", "vector": "embedding"}
    assert boostyard("predict", "model.boostyard", "new.jsonl", "--raw", "-o", "scores.json").code == 0
    assert json.loads(Path("scores.json").read_text())["raw"] == model.predict_raw(new).tolist()
