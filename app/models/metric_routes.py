"""The route `/v1/metrics`."""

from fastapi import APIRouter

from gpu_core.api.options import built_in_metrics
from gpu_core.api.scoring import MetricScale

router = APIRouter(prefix="/metrics", tags=["models"])


@router.get("")
def list_metrics() -> dict[str, MetricScale]:
    """The unit and direction of each built-in metric, by its name without parameters."""
    return {
        each.name: MetricScale(unit=each.unit, larger_is_better=each.larger_is_better) for each in built_in_metrics()
    }
