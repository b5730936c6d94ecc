"""Areas under the curves that a moving threshold draws."""

from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from gpu_core.objectives.label_metrics import OfOneClass
from gpu_core.objectives.loss import Floats, Output
from gpu_core.objectives.metric import MANY_CLASSES, TWO_CLASSES
from gpu_core.objectives.scored import Scored

Costs = Annotated[tuple[float, ...], BeforeValidator(lambda text: text.split("/") if isinstance(text, str) else text)]


def _weights_above(score: Floats, share: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The positive and the negative weight that is called positive as the threshold falls past each score, from 0."""
    order = np.argsort(-score, kind="stable")
    ordered, positive = score[order], (weight * share)[order]
    ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    return np.append(0.0, np.cumsum(positive)[ends]), np.append(0.0, np.cumsum(weight[order] - positive)[ends])


def _area_under_roc(score: Floats, share: Floats, weight: Floats) -> float | None:
    true, false = _weights_above(score, share, weight)
    if not (true[-1] > 0 and false[-1] > 0):
        return None
    return float((np.diff(false / false[-1]) * (true[1:] + true[:-1])).sum() / (2 * true[-1]))


class AUC(OfOneClass):
    """The chance that a positive row outscores a negative one, a tie counting half.

    Mu (Kleiman and Page, 2019) is its mean over the pairs of classes, each ordered by the difference of their scores.
    """

    type: Literal["Classic", "Mu", "OneVsAll"] | None = None
    misclass_cost_matrix: Costs | None = None

    maximised = True
    sorts = True

    def _type_for(self, output: Output) -> str:
        whole = output in MANY_CLASSES and self.own_class is None
        return self.type or ("Classic" if output in TWO_CLASSES else "Mu" if whole else "OneVsAll")

    def is_per_class(self, output: Output) -> bool:
        return self._type_for(output) == "OneVsAll" and super().is_per_class(output)

    def objection(self, output: Output, dimensions: int) -> str | None:
        kind, costs = self._type_for(output), self.misclass_cost_matrix
        types = ["Classic"] if output in TWO_CLASSES else ["Mu", "OneVsAll"] if output in MANY_CLASSES else ["OneVsAll"]
        if kind not in types:
            return f"Its type must be {' or '.join(types)} for this model."
        if kind == "Mu" and self.own_class is not None:
            return "Mu is over all classes. For one class, use type=OneVsAll."
        if costs and (kind != "Mu" or len(costs) != dimensions**2 or any(costs[:: dimensions + 1])):
            return "misclass_cost_matrix needs type=Mu, and a cost for each two classes, with zeros on the diagonal."
        return super().objection(output, dimensions)

    def measure(self, scored: Scored) -> float | None:
        if self._type_for(scored.output) == "Mu":
            return self._mu(scored)
        share = scored.target if scored.output in TWO_CLASSES else self.is_positive(scored).astype(np.float64)
        return _area_under_roc(scored.raw[self.own_class or 0], share, scored.weight)

    def _mu(self, scored: Scored) -> float | None:
        classes = len(scored.raw)
        costs = np.reshape(self.misclass_cost_matrix or 1 - np.eye(classes), (classes, classes))
        members = [np.flatnonzero((scored.target == k) & (scored.weight > 0)) for k in range(classes)]
        areas = []
        for first, second in combinations([k for k in range(classes) if len(members[k])], 2):
            rows, lean = np.append(members[first], members[second]), costs[first] - costs[second]
            score = sum((lean[k] * scored.raw[k, rows] for k in np.flatnonzero(lean)), np.zeros(len(rows)))
            areas.append(_area_under_roc(score, 1.0 * (scored.target[rows] == second), scored.weight[rows]) or 0.0)
        return float(np.mean(areas)) if areas else None


class PRAUC(OfOneClass):
    """The area under precision over recall, by trapezoids, from a precision of 1 at no recall."""

    type: Literal["Classic", "OneVsAll"] | None = None

    maximised = True
    sorts = True

    def objection(self, output: Output, dimensions: int) -> str | None:
        fitting = "Classic" if output in TWO_CLASSES else "OneVsAll"
        if self.type not in (None, fitting):
            return f"Its type must be {fitting} for this model."
        return super().objection(output, dimensions)

    def measure(self, scored: Scored) -> float | None:
        share = self.is_positive(scored).astype(np.float64)
        true, false = _weights_above(scored.raw[self.own_class or 0], share, scored.weight)
        if not (true[-1] > 0 and false[-1] > 0):
            return None
        precision = np.divide(true, true + false, out=np.ones(len(true)), where=true + false > 0)
        return float((np.diff(true) * (precision[1:] + precision[:-1])).sum() / (2 * true[-1]))
