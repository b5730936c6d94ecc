"""Feature evaluation finds the same on CUDA as on the CPU."""

from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.training.feature_evaluation import ExperimentDesign, evaluate_sets
from tests.gpu_core.training.test_feature_sets import baseline_of, evaluate, plan_of


def test_continuations_leave_the_raw_scores_on_the_device_as_they_were(device: Device) -> None:
    plan, design = plan_of(iterations=2, depth=2), ExperimentDesign({"number": ["a"], "category": ["large"]})
    assert evaluate_sets(plan, design, baseline_of(plan, design), CudaBackend(device)) == evaluate(plan, design)
