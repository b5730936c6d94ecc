"""The recipe of preset best: the members whose average is the model, and the rows that choose their tree count.

The rules see only a dataset's shape, and leave alone every option that was given.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Literal

from gpu_core.dataset.checks import ranking_data_problems, zero_weight_problems
from gpu_core.dataset.folds import Fold, split_fold
from gpu_core.dataset.holdout import RowSplit
from gpu_core.dataset.identities import Copies
from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import Task, encode_targets
from gpu_core.errors import InvalidInput
from gpu_core.objectives.groups import Pairs
from gpu_core.objectives.losses import read_loss
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.options.defaults import CTR_OPTIONS, ROWS_OF_LARGE_TABLES, default_learning_rate
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolution import DataFacts, resolve_options
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options
from gpu_core.tables.rows import InputColumn, Rows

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

_FEWEST_ROWS = 250  # With fewer, validation rows would choose the tree count by chance.
_PLENTY_OF_ROWS = 50_000
_VALIDATING_OPTIONS = ("use_best_model", "early_stopping_rounds", "od_type", "od_pval", "od_wait")


@dataclass(frozen=True)
class Recipe:
    """The members to train."""

    members: tuple[Member, ...]
    deeper: tuple[Member, ...] = ()  # the same members, for data that the first could not exhaust
    validation: RowSplit | None = None  # of the learn rows; without it, every member grows all its `iterations`

    @property
    def varied(self) -> set[str]:
        """The options that differ between members. The seed does not count: the members' seeds come from it."""
        return self.members[0].keys() - {"random_seed", "iterations"}

    def most_trees(self, iterations: int) -> int:
        return sum(member.get("iterations", iterations) for member in self.members)

    def followers(self, best_count: int, iterations: int) -> list[Member]:
        """The members after the first, once it has done best on the validation rows with so many trees."""
        members = self.deeper if best_count >= _STILL_GAINING * iterations else self.members
        count = min(iterations, ceil(_MORE_TREES * best_count))
        return [{**member, "iterations": count} for member in members[1:]]


def shared_options(options: Options, facts: DataFacts, validation: RowSplit | None) -> ResolvedOptions:
    """Resolve the options that all members have in common. Those that watch eval rows watch the validation rows."""
    given, validated = options.model_fields_set, validation is not None
    facts = replace(facts, has_eval=validated, eval_target_varies=validated)
    resolved = resolve_options(options, facts)
    chosen: dict[str, Any] = {"model_size_reg": 0.0} if facts.learn_count < ROWS_OF_LARGE_TABLES else {}
    if validated and resolved.use_best_model:
        many_rows, classifies = facts.learn_count >= _MANY_ROWS, resolved.loss.name in ("Logloss", "CrossEntropy")
        bare, average = Options(iterations=options.iterations), resolved.boost_from_average
        usual = default_learning_rate(bare, resolved.loss.name, facts.learn_count, best_model=False, average=average)
        faster = 1.4 if not many_rows else 1.75 if classifies else 2.0
        chosen["learning_rate"] = min(0.5, round(faster * usual, 6))
        if resolved.od_type is None:  # A few validation rows give a rough curve, which needs more patience.
            chosen |= {"od_type": "Iter", "od_wait": 100 if many_rows else 200}
    # The defaults of other options follow the rate.
    return resolve_options(options.model_copy(update={name: chosen[name] for name in chosen.keys() - given}), facts)


def write_recipe(
    given: set[str], shared: ResolvedOptions, columns: Sequence[InputColumn], validation: RowSplit | None
) -> Recipe:
    """Choose each member's own options, among those that were not `given`."""
    varied: dict[str, Sequence[float]] = {
        "rsm": _WIDE_RSM if len(columns) >= _WIDE_COLUMNS else _RSM,
        "border_count": _BORDER_COUNTS,
    }
    categories = sum(column.kind == "categorical" for column in columns)
    # One-hot encoding would take columns away from the statistics that were asked for.
    usual_ctrs = all(getattr(shared, name) == Options.model_fields[name].default for name in CTR_OPTIONS)
    if categories and usual_ctrs and not isinstance(shared.loss, PairLogitPairwise):
        varied["one_hot_max_size"] = _FEW_ONE_HOT if categories <= _FEW_CATEGORIES else _ONE_HOT

    def members(depths: Sequence[int]) -> tuple[Member, ...]:
        free = {name: values for name, values in (varied | {"depth": depths}).items() if name not in given}
        return tuple(
            {name: values[number] for name, values in free.items()}
            | {"random_seed": (shared.random_seed + number * _SEED_STEP) % 2**63}
            for number in range(len(depths))
        )

    # These trees are held by `max_leaves`, or pay dearly for each level.
    stays_shallow = shared.grow_policy == "Lossguide" or isinstance(shared.loss, PairLogitPairwise)
    return Recipe(members(_DEPTHS), members(_DEPTHS if stays_shallow else _DEEPER), validation)


def validation_split(
    rows: Rows, roles: Roles, task: Task, options: Options, pairs: Pairs | None, copies: Copies
) -> RowSplit | None:
    """Set validation rows aside from the learn rows. None if they could not choose a tree count.

    They are the last of some folds, so groups stay whole and the latest rows are taken.
    """
    asked = [name for name in _VALIDATING_OPTIONS if name in options.model_fields_set and getattr(options, name)]
    if not asked and (options.use_best_model is False or len(rows) < _FEWEST_ROWS):
        return None
    split = _last_fold(rows, roles, task, options, pairs, copies)
    if split is None and asked:
        message = f"With preset best, {asked[0]} judges validation rows, and the rows are too few or too alike."
        raise InvalidInput(option_problem(asked[0], message))
    return split


def _last_fold(
    rows: Rows, roles: Roles, task: Task, options: Options, pairs: Pairs | None, copies: Copies
) -> RowSplit | None:
    folds = 10 if len(rows) >= _PLENTY_OF_ROWS else 5
    last, has_time = Fold(folds - 1, folds), bool(options.has_time)
    try:
        split = split_fold(rows, last, roles, task.labels, copies, has_time=has_time, seed=options.random_seed)
    except InvalidInput:  # too few rows or groups
        return None
    assert split.eval is not None
    return split if all(_is_informative(side, roles, task, pairs) for side in (split.learn, split.eval)) else None


def _is_informative(rows: Rows, roles: Roles, task: Task, pairs: Pairs | None) -> bool:
    """Whether the rows have some weight, and targets that differ or pairs to rank."""
    weights = (name for name in (roles.weight, roles.group_weight) if name is not None)
    if any(any(zero_weight_problems(rows, name, "validation")) for name in weights):
        return False
    if any(ranking_data_problems(read_loss(task.loss), rows, roles, pairs)):
        return False
    targets = encode_targets(rows, roles, task.labels)
    return pairs is not None or bool((targets != targets[:, :1]).any())
