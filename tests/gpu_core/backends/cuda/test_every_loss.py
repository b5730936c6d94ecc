"""Every pair of a loss and a grow policy trains, resumes, exports, and is the same on CUDA."""

import numpy as np
import pytest

from gpu_core import InvalidInput, load_model
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.dataset.roles import Roles
from gpu_core.objectives.losses import LOSSES, read_loss
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from gpu_core.trees.factory import GROWERS
from tests.gpu_core.exports.test_exports import child, run_catboost, run_onnx  # noqa: F401
from tests.gpu_core.resuming import metrics_of, snapshot_after
from tests.gpu_core.seeded_tables import mixed_table

FEATURES = mixed_table("RMSE", 200).drop_columns(["b", "large"])
POLICIES = ("SymmetricTree", "Depthwise", "Lossguide")


def make_plan(name, policy):
    loss, y = LOSSES[name].example(), FEATURES["y"].to_numpy()
    classes = np.digitize(y, [-1, 1])
    output = read_loss(loss).output
    columns = {
        "log_value": {"y": np.exp(y / 4)},
        "values": {"y": y, "z": np.abs(y)},
        "binary": {"y": classes // 2},
        "probability": {"y": 1 / (1 + np.exp(-y))},
        "multiclass": {"y": classes},
        "one_vs_all": {"y": classes},
        "multilabel": {"y": classes // 2, "z": classes % 2},
        "rank": {"y": classes / 2, "group": np.arange(len(y)) % 25},
    }.get(output, {"y": y})
    table = FEATURES.drop_columns("y")
    for column, values in columns.items():
        table = table.append_column(column, [values])
    roles = Roles(("y", "z") if "z" in columns else "y", group_id="group" if "group" in columns else None)
    params = {"loss_function": loss, "grow_policy": policy, "iterations": 3, "depth": 3, "border_count": 15}
    params |= {"learning_rate": 0.3, "permutation_count": 2} | ({"max_leaves": 5} if policy == "Lossguide" else {})
    return plan_training(table, roles, params)


@pytest.mark.parametrize(("loss", "policy"), GROWERS)
def test_each_pair_trains_resumes_and_predicts_the_same_after_export(loss, policy, child, tmp_path):  # noqa: F811
    plan = make_plan(loss, policy)
    result = run_training(plan)
    model, (stage,) = result.model, result.model.stages
    assert all(tree.splits and (tree.divided is None) == (policy == "SymmetricTree") for tree in stage.trees)
    assert result.history.records[-1].learn != result.history.records[0].learn

    resumed = run_training(plan, snapshot=snapshot_after(plan, 1, tmp_path))
    assert (resumed.model.fingerprint, metrics_of(resumed)) == (model.fingerprint, metrics_of(result))

    raw = model.predict_raw(FEATURES)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict_raw(FEATURES), raw)
    for reply in (
        run_catboost(child, model, FEATURES, tmp_path / "json"),
        run_onnx(model, FEATURES, tmp_path / "onnx"),
    ):
        np.testing.assert_allclose(reply["raw"], raw, rtol=1e-12, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "policy"), GROWERS)
def test_each_pair_has_one_fingerprint_on_both_back_ends(loss, policy, device):
    plan = make_plan(loss, policy)
    assert run_training(plan, backend=CudaBackend(device)).model.fingerprint == run_training(plan).model.fingerprint


@pytest.mark.parametrize(("loss", "policy"), [(a, b) for a in LOSSES for b in POLICIES if (a, b) not in GROWERS])
def test_each_other_pair_is_refused_by_name(loss, policy):
    with pytest.raises(InvalidInput, match=f"{loss} with grow_policy {policy}"):
        make_plan(loss, policy)
