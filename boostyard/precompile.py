"""`python -m boostyard.precompile` fills the cache of CPU kernels, so that an image's first job waits for none."""

from gpu_core.api.options import warm_up_metrics
from gpu_core.api.training import (
    open_backend,
    warm_up,
    warm_up_non_symmetric_prediction,
    warm_up_planning,
    warm_up_prediction,
    warm_up_rest,
)

if __name__ == "__main__":
    warm_up(open_backend("cpu"))
    warm_up_rest(open_backend("cpu"))
    warm_up_planning()
    warm_up_metrics()
    warm_up_prediction()
    warm_up_non_symmetric_prediction()
