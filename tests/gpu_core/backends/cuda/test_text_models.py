"""Models of text and embeddings are the same on CUDA."""

from typing import Any

import pytest

from gpu_core.backends.cuda.device import Device
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from tests.gpu_core.backends.cuda.test_models import assert_same_model
from tests.gpu_core.documents import document_table, options


@pytest.mark.parametrize("params", [{"boosting_type": "Ordered"}, {"grow_policy": "Depthwise"}])
def test_text_and_embeddings_give_the_cpu_model(device: Device, params: dict[str, Any]) -> None:
    params = options(iterations=2, feature_calcers=["BoW:top_tokens_count=40", "NaiveBayes", "BM25"], **params)
    assert_same_model(device, plan_training(document_table(200), Roles("y"), params, eval_fraction=0.2))
