import numpy as np
import pandas as pd

from boostyard.estimators import BoostyardClassifier
from tests.support.reviews import reviews


def test_a_frame_and_an_array_of_objects_give_the_same_scores():
    X = pd.DataFrame(reviews())
    y, scores = X.pop("y"), []
    for rows, text, vector in ((X, "note", "vector"), (X.to_numpy(), 0, 1)):
        model = BoostyardClassifier(iterations=5, depth=3).fit(
            rows, y, text_features=[text], embedding_features=[vector]
        )
        assert [column.kind for column in model.model_.columns] == ["text", "embedding"]
        scores.append(model.predict_proba(rows))
    np.testing.assert_array_equal(*scores)
