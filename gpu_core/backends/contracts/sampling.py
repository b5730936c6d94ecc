"""The first stage of a tree: the loss's derivatives, and the bootstrap sample that splits are searched on.

K is the number of outputs. A row's *statistics* are its K gradients, then its weight or its K curvatures. *Magnitudes*
are a histogram of the rows' squared gradient norms, from which the host finds the MVS threshold and the fixed-point
scales without reading the rows.
"""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.raw_scores import RawScores, RowLoss, Span

# The rows that one tree is searched on. Each back end lays them out in its own way.
Sample: TypeAlias = Any


class Sampling:
    """How one tree's sample is drawn and scored, as a record (`arrays.new_record`) that is filled again for each tree.

    The bootstrap weighs row i from u = random_uniform(key, i):

    | kind      | weight                                    | first              | second              |
    |-----------|-------------------------------------------|--------------------|---------------------|
    | BERNOULLI | 1 if u < first                            | share of rows      |                     |
    | BAYESIAN  | min(-ln u, second) ^ first                | temperature        | cap                 |
    | POISSON   | the count at which the CDF passes u       | mean               | e^-mean             |
    | MVS       | 1/p if u < p = sqrt(|g|^2 + second) first | 1 / threshold      | regulariser         |
    """

    kind: int  # a `BootstrapKind`
    key: np.uint64
    first: float
    second: float
    gradient_scale: float  # what gradients are multiplied by before they become integers
    weight_scale: float
    noise: float  # the standard deviation of what `random_strength` adds to split scores
    noise_key: np.uint64
    rsm_key: np.uint64


class SamplingKernels(Protocol):
    """Computes the derivatives, and draws the sample from them."""

    def new_magnitudes(self, tallies: int, rows: int) -> Array:
        """Zeroed histograms of magnitudes along the first axis, for about `rows` rows, good until the next call."""

    def read_magnitudes(self, magnitudes: Array) -> NDArray[np.int64]:
        """Download the histograms as [tallies, MAGNITUDE_BUCKETS]. They can be read only once."""

    def compute_derivatives(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        span: Span,
        newton: float,
        derivatives: Array,
        start: int,
        magnitudes: Array,
    ) -> None:
        """Write the statistics of the span's rows to float64 `derivatives[:, start:]`, and add to `magnitudes`.

        That is all `length` rows, and one histogram of `new_magnitudes`. The first K rows of `derivatives` get weight x
        -dloss/dscore. The rest get the weight (one row), or with `newton` above 0, weight x the Hessian's diagonal,
        capped at `newton` (K rows).
        """

    def new_sample(self, capacity: int, statistics: int, nodes: int) -> Sample:
        """Room for the rows that one tree is searched on, grouped by node, each with its fixed-point derivatives."""

    def draw_sample(
        self,
        sample: Sample,
        root: int,
        derivatives: Array,
        start: int,
        rows: Array,
        dimensions: int,
        sampling: Sampling,
        first_counter: int,
    ) -> None:
        """Make node `root` the sample's last node, holding those of uint32 `rows` whose bootstrap weight b is not 0.

        Row `rows[i]` is number `first_counter + i` to the bootstrap; if `first_counter` is -1, every b is 1. It carries
        to_fixed(derivatives[s, start + i] * b * scale), with the gradients' scale for the first `dimensions` and the
        weights' for the rest. Roots are drawn in order from 0, on disjoint ranges of `derivatives`; a tree has one, but
        for Ordered boosting.
        """
