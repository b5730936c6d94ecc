"""Which sets of columns are evaluated, the baseline that lacks them, and where it is continued."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gpu_core.data.groups import group_starts
from gpu_core.data.task import encode_targets
from gpu_core.errors import InvalidInput, Problem
from gpu_core.plan import Plan
from gpu_core.spelling import suggest

_FEWEST_UNITS = 10  # eval rows or groups
_FEWEST_EXPERIMENTS = 2
_DEFAULT_EXPERIMENTS = 10
# Four sets' continuations outweigh the replay that they share, and a long list still spreads over the workers.
_SETS_IN_BATCH = 4


@dataclass(frozen=True)
class ExperimentSchedule:
    offset: int
    size: int  # of each continuation, in trees
    starts: range  # the baseline's trees before each one


@dataclass(frozen=True)
class Design:
    """A size that is None follows the baseline's length."""

    feature_sets: Mapping[str, Sequence[str]]
    offset: int | None = None
    experiment_count: int | None = None
    experiment_size: int | None = None

    def check(self, plan: Plan) -> None:
        """Raises `InvalidInput` with all that would keep it from being carried out on this plan."""
        if problems := [*self._set_problems(plan), *self._size_problems(plan), *_eval_problems(plan)]:
            raise InvalidInput(*problems)

    def baseline(self, plan: Plan) -> Plan:
        """The evaluated columns stay in the plan at no weight, so that all continuations share its rows and draws."""
        return replace(plan, options=plan.options.model_copy(update={"feature_weights": self.weights(plan)}))

    def weights(self, plan: Plan, added: Sequence[str] = ()) -> dict[str, float]:
        """The plan's `feature_weights`, with 0 for every evaluated column that is not `added`."""
        left_out = dict.fromkeys(self._evaluated() - set(added), 0.0)
        return dict(sorted({**(plan.options.feature_weights or {}), **left_out}.items()))

    def schedule(self, best_trees: int, iterations: int) -> ExperimentSchedule:
        """By default, ten continuations in the second half of the baseline, which add up to a tenth of its trees."""
        room = self.offset or iterations
        count = self.experiment_count or min(_DEFAULT_EXPERIMENTS, room // (self.experiment_size or 1))
        size = self.experiment_size or min(max(2, best_trees // (10 * count)), room // count)
        offset = self.offset or max(best_trees // 2, count * size)
        first, gap = max(0, best_trees - offset), offset // count
        return ExperimentSchedule(offset, size, range(first, first + gap * count, gap))

    def batches(self) -> list[list[str]]:
        """The names of the sets that are evaluated in one pass along the baseline."""
        names = list(self.feature_sets)
        return [names[first : first + _SETS_IN_BATCH] for first in range(0, len(names), _SETS_IN_BATCH)]

    def _evaluated(self) -> set[str]:
        return {column for columns in self.feature_sets.values() for column in columns}

    def _set_problems(self, plan: Plan) -> Iterator[Problem]:
        features, weights = [column.name for column in plan.columns], plan.options.feature_weights or {}
        if not self.feature_sets:
            yield Problem("feature_sets is empty. Name at least one set of columns.", "feature_sets")
        for name, columns in self.feature_sets.items():
            if not name.strip() or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
                yield Problem(f"A set needs a name of readable text, not {name!r}.", "feature_sets")
            if not columns:
                yield Problem(f"The set {name!r} has no columns.", "feature_sets")
            for column, count in Counter(columns).items():
                if fault := _column_fault(plan, column, features) or ("more than once." if count > 1 else None):
                    yield Problem(f"The set {name!r} names {column!r}, {fault}", "feature_sets", column)
        if self._evaluated().issuperset(column for column in features if weights.get(column) != 0):
            message = "The baseline has none of the sets' columns, and no other is left to it. Evaluate fewer at once."
            yield Problem(message, "feature_sets")

    def _size_problems(self, plan: Plan) -> Iterator[Problem]:
        iterations = plan.options.iterations
        count = _FEWEST_EXPERIMENTS if self.experiment_count is None else self.experiment_count
        size = 1 if self.experiment_size is None else self.experiment_size
        if count < _FEWEST_EXPERIMENTS:
            message = f"experiment_count must be at least {_FEWEST_EXPERIMENTS}: the interval needs their spread."
            yield Problem(message, "experiment_count")
        elif size < 1:
            yield Problem("experiment_size must be at least 1.", "experiment_size")
        elif self.offset is not None and self.offset > iterations:
            yield Problem(f"offset cannot exceed iterations, which is {iterations}.", "offset")
        elif count * size > (room := iterations if self.offset is None else self.offset):
            limit = "iterations" if self.offset is None else "offset"
            message = (
                f"{count} continuations (experiment_count) of length {size} (experiment_size) need {count * size} "
                f"trees, but {limit} is {room}."
            )
            yield Problem(message, "params.iterations" if self.offset is None else "offset")


def _column_fault(plan: Plan, column: str, features: Sequence[str]) -> str | None:
    if column in plan.options.ignored_features:
        return "which is in ignored_features."
    if column not in features:
        return f"which is not a feature.{suggest(column, features)}"
    if (plan.options.feature_weights or {}).get(column) == 0:
        return "whose weight in feature_weights is 0."
    if plan.init_model is not None and column in plan.init_model.features:
        return "which init_model reads, so the baseline could not be without it."
    return None


def _eval_problems(plan: Plan) -> Iterator[Problem]:
    rows, group_id = plan.eval, plan.roles.group_id
    units = 0 if rows is None else len(rows) if group_id is None else len(group_starts(rows.column(group_id))) - 1
    if rows is None or units < _FEWEST_UNITS:
        message = (
            f"Feature evaluation needs at least {_FEWEST_UNITS} eval {'groups' if group_id else 'rows'}, and there are "
            f"{units}. Give a larger eval set or eval_fraction."
        )
        yield Problem(message, "eval_fraction")
    elif plan.pairs is None:
        targets = encode_targets(rows, plan.roles, plan.labels)
        if (targets == targets[:, :1]).all():
            message = f"Every eval row has the same {plan.roles.target!r}, so they cannot show what a column is worth."
            yield Problem(message, "eval_fraction")
