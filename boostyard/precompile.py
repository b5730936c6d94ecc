"""`python -m boostyard.precompile` fills the cache of CPU kernels, so that a first job waits for none.

Beside a service that is starting for the first time, it shares the work: it begins where the trainer would end.
"""

import argparse

from app.core import logs
from app.core.compiling import log_compilation
from gpu_core.api.options import warm_up_metrics
from gpu_core.api.training import (
    open_backend,
    warm_up,
    warm_up_explanations,
    warm_up_leaves,
    warm_up_non_symmetric_prediction,
    warm_up_planning,
    warm_up_prediction,
    warm_up_rest,
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m boostyard.precompile", description="Fill the cache of CPU kernels.")
    parser.add_argument("--common", action="store_true", help="only the kernels that nearly every job calls")
    only_common = parser.parse_args().common
    logs.configure()
    log_compilation("the cache")
    backend = open_backend("cpu")
    warm_up_leaves(backend)
    warm_up(backend)
    if only_common:
        return
    warm_up_rest(backend)
    warm_up_planning()
    warm_up_metrics()
    warm_up_prediction()
    warm_up_explanations()
    warm_up_non_symmetric_prediction()


if __name__ == "__main__":
    main()
