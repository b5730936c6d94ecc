"""Launches monotone_scores.cu."""

from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "monotone_scores.cu")


def score_monotone_splits(
    work: Workspace,
    histograms: DeviceArray,
    columns: ColumnGroups,
    rule: ScoreRule,
    first_node: int,
    terms: DeviceArray,
) -> None:
    assert columns.directions is not None
    work.device.launch(
        _KERNELS["score_monotone_splits"],
        len(columns.names),
        histograms,
        *histograms.shape[:2],
        *work.stage(columns.offsets, columns.directions, rule.l2),
        *(len(rule.l2), rule.gradient_unit, rule.weight_unit, rule.paired, first_node, terms),
    )
