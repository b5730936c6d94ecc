"""The recipe of preset best: the members whose average is the model.

The rules see only a dataset's shape, and leave alone every option that was given.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Literal

from gpu_core.features.quantization import crossable_columns
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.options.defaults import ROWS_OF_LARGE_TABLES, default_learning_rate, has_usual_ctrs
from gpu_core.options.resolution import DataFacts, resolve_options
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options
from gpu_core.tables.rows import InputColumn

Preset = Literal["default", "best"]
Member = Mapping[str, Any]  # the options in which it differs from the plan

# One entry for each member. The first member is the one that is validated.
_DEPTHS = (6, 6, 5, 7)
_DEEPER = (6, 7, 8, 7)  # when the validation rows were still gaining at the end
_RSM = (1.0, 0.6, 1.0, 0.5)
_WIDE_RSM = (0.3, 0.3, 0.2, 0.2)
_BORDER_COUNTS = (254, 200, 230, 170)  # other counts put the thresholds in other places
_ONE_HOT = (16, 16, 16, 16)
_FEW_ONE_HOT = (16, 2, 2, 16)  # Target statistics of a few columns cost little, and see what one-hot splits miss.

MEMBER_COUNTS: Mapping[Preset, int] = {"default": 1, "best": len(_DEPTHS)}

_WIDE_COLUMNS = 30
_FEW_CATEGORIES = 4
_MANY_ROWS = 5000
_STILL_GAINING = 0.9  # of `iterations`
_MORE_TREES = 1.25  # Later members have more rows, and an average bears more overfitting than one model.
_SEED_STEP = 1_000_003  # Neighbouring seeds share no member.


@dataclass(frozen=True)
class Recipe:
    """The members to train."""

    members: tuple[Member, ...]
    deeper: tuple[Member, ...] = ()  # the same members, for data that the first could not exhaust
    crossable: tuple[str, ...] = ()  # the columns among which validation rows may choose some to cross

    @property
    def varied(self) -> set[str]:
        """The options that differ between members. The seed does not count: the members' seeds come from it."""
        return self.members[0].keys() - {"random_seed", "iterations", "crossed_columns"}

    def most_trees(self, iterations: int) -> int:
        """The most trees in the members, and in any pass that tries crosses."""
        return sum(member.get("iterations", iterations) for member in self.members) + iterations * bool(self.crossable)

    def followers(self, best_count: int, iterations: int) -> list[Member]:
        """The members after the first, once it has done best on the validation rows with so many trees."""
        members = self.deeper if best_count >= _STILL_GAINING * iterations else self.members
        count = min(iterations, ceil(_MORE_TREES * best_count))
        return [{**member, "iterations": count} for member in members[1:]]


def shared_options(options: Options, facts: DataFacts) -> ResolvedOptions:
    """Resolve the options that all members have in common. The `facts` of eval rows are of the validation rows."""
    given, resolved = options.model_fields_set, resolve_options(options, facts)
    if resolved.auto_iterations:
        return resolved
    chosen: dict[str, Any] = {"model_size_reg": 0.0} if facts.learn_count < ROWS_OF_LARGE_TABLES else {}
    if facts.has_eval and resolved.use_best_model:
        many_rows, classifies = facts.learn_count >= _MANY_ROWS, resolved.loss.name in ("Logloss", "CrossEntropy")
        bare, average = Options(iterations=options.iterations), resolved.boost_from_average
        usual = default_learning_rate(bare, resolved.loss.name, facts.learn_count, best_model=False, average=average)
        faster = 1.4 if not many_rows else 1.75 if classifies else 2.0
        chosen["learning_rate"] = min(0.5, round(faster * usual, 6))
        if resolved.od_type is None:  # A few validation rows give a rough curve, which needs more patience.
            chosen |= {"od_type": "Iter", "od_wait": 100 if many_rows else 200}
    # The defaults of other options follow the rate.
    return resolve_options(options.model_copy(update={name: chosen[name] for name in chosen.keys() - given}), facts)


def write_recipe(given: set[str], shared: ResolvedOptions, columns: Sequence[InputColumn]) -> Recipe:
    """Choose each member's own options, among those that were not `given`."""
    varied: dict[str, Sequence[float]] = {
        "rsm": _WIDE_RSM if len(columns) >= _WIDE_COLUMNS else _RSM,
        "border_count": _BORDER_COUNTS,
    }

    def members(varied: Mapping[str, Sequence[float]]) -> tuple[Member, ...]:
        return tuple(
            {name: values[number] for name, values in varied.items() if name not in given}
            | {"random_seed": (shared.random_seed + number * _SEED_STEP) % 2**63}
            for number in range(len(_DEPTHS))
        )

    if shared.auto_iterations:
        crossable = () if "crossed_columns" in given else tuple(crossable_columns(columns, shared))
        return Recipe(members(varied), crossable=crossable)

    categories = sum(column.kind == "categorical" for column in columns)
    if categories and has_usual_ctrs(shared) and not isinstance(shared.loss, PairLogitPairwise):
        varied["one_hot_max_size"] = _FEW_ONE_HOT if categories <= _FEW_CATEGORIES else _ONE_HOT
    # These trees are held by `max_leaves`, or pay dearly for each level.
    stays_shallow = shared.grow_policy == "Lossguide" or isinstance(shared.loss, PairLogitPairwise)
    return Recipe(
        members(varied | {"depth": _DEPTHS}), members(varied | {"depth": _DEPTHS if stays_shallow else _DEEPER})
    )
