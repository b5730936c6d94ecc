"""Which tree CTRs a level tries, and where their columns are kept: compiled decisions on flat arrays.

Each level of a tree gives at most one *base*: the tensor of its CTR, or else that of all the numeric and one-hot splits
so far, which replaces the last such base. A base is tried with each categorical feature, so a combination has the fixed
number `level * features + the feature's position`, and is in use or not:

    level 0  age > 30        closed          closed
    level 1  CTR of job      job, city       -
    level 2  hours > 40      age, hours,     age, hours,
                             city            job

A tensor is known by a 64-bit hash, the sum of its parts' hashes. Its columns lie in a cache of *places*, which drops
the least recently used. Building them again gives the same bins, so the number of places changes nothing but speed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Hashes, Ints, Longs
from gpu_core.backends.constants import PACK_WIDTH
from gpu_core.backends.contracts.ctrs import KeyStep
from gpu_core.backends.cpu.primitives import i64
from gpu_core.candidates.column_table import ColumnKind, ColumnTable
from gpu_core.candidates.ctr_packs import category_hash, ctr_name, ctr_table_name
from gpu_core.jit import kernel, row_function, subroutine
from gpu_core.randomness import random_bits

# A place that was freed is used before a fresh one, whose pages the system has not had to supply yet.
_FREED, NEVER_USED = 0, 1


class Base:
    """The tensor that a level gives, as a record."""

    hash: np.uint64
    weight: float  # the product of its features'
    categories: int  # how many it has of each part
    float_splits: int
    one_hot_splits: int
    of_splits: bool  # the level gave the base of all splits so far
    slot: int  # of the columns of the level's tree CTR, when it was last loaded


class Combinations(NamedTuple):
    """The state of the tree that is being searched."""

    features: Longs  # the categorical ones that get CTRs
    feature_weights: Floats  # as `ColumnTable.features` numbers them
    ctr_types: Longs  # [a tensor's columns]
    first_column: int  # in the `ColumnTable`
    max_complexity: int
    bases: NDArray[Any]  # [levels + 1] of `Base`. The last is the empty tensor, and so serves as level -1.
    members: Flags  # [levels + 1, all features]: those that a base is made of
    hashes: Hashes  # [combinations]; 0 if not in use
    # These three are those of `ColumnGroups`, for all combinations.
    slots: Ints
    fresh: Flags
    names: Hashes


class Places(NamedTuple):
    """The cache of CTR columns. A place holds one tensor's on one permutation."""

    hashes: Hashes
    last_used: Longs
    has_splits: Flags
    clock: Longs  # [1]
    address: np.uint64  # of the packs
    rows: int


@kernel
def start_tree(state: Combinations, places: Places, table: ColumnTable) -> None:
    """Close all combinations, and drop the columns of those with splits, which few other trees would ask for."""
    _close(state, table, i64(0), len(state.hashes))
    for place in range(len(places.hashes)):
        if places.has_splits[place]:
            places.hashes[place], places.last_used[place], places.has_splits[place] = 0, _FREED, False


@kernel
def add_level(state: Combinations, table: ColumnTable, splits: Ints, level: int, step: KeyStep) -> None:
    """Open the combinations that a level's split gives, and say in `step` how to compute its base's keys."""
    column, count, base = splits[level, 0], len(state.features), state.bases[level]
    kind = table.kinds[column] if column >= 0 else ColumnKind.APART.value
    step.wanted = base.of_splits = False
    for group in range(len(state.fresh)):
        state.fresh[group] = False
    is_combination, parent = column >= state.first_column, -1
    if is_combination:
        parent = (column - state.first_column) // len(state.ctr_types) // count
    for above in range(0 if kind == ColumnKind.CTR else level):
        parent = above if state.bases[above].of_splits else parent
        if splits[above, 0] == column and splits[above, 1] == splits[level, 1]:
            return
    if kind == ColumnKind.APART:
        return

    feature = table.features[column]
    state.bases[level] = state.bases[parent]
    for member in range(state.members.shape[1]):
        state.members[level, member] = state.members[parent, member] or member == feature
    base.weight *= 1.0 if state.members[parent, feature] else state.feature_weights[feature]
    base.of_splits = kind != ColumnKind.CTR
    if base.of_splits:
        # Splits stay in the order in which they were chosen.
        position = base.float_splits if kind == ColumnKind.NUMERIC else base.one_hot_splits
        base.hash += random_bits(
            random_bits(random_bits(np.uint64(1 + position), i64(column)), kind), i64(splits[level, 1])
        )
        base.float_splits += kind == ColumnKind.NUMERIC
        base.one_hot_splits += kind == ColumnKind.ONE_HOT
        _close(state, table, max(parent, 0) * count, (parent + 1) * count)
    else:
        base.hash += category_hash(feature)
        base.categories += 1

    complexity = base.categories + (base.float_splits + base.one_hot_splits > 0)
    is_extended = complexity < state.max_complexity and level * count < len(state.hashes)
    step.wanted, step.parent, step.feature = is_extended or is_combination, parent, -1 if base.of_splits else feature
    step.address, step.stride = table.locations[0, column, 0], table.locations[0, column, 1]
    step.low, step.high = splits[level, 2], splits[level, 3]
    if is_extended:
        _open(state, table, level)


@subroutine
def _open(state: Combinations, table: ColumnTable, level: int) -> None:
    """Try a level's base with each feature. A combination that an earlier base also reaches is left to that one."""
    base, count, width = state.bases[level], len(state.features), len(state.ctr_types)
    key = random_bits(random_bits(np.uint64(0), base.float_splits), base.one_hot_splits)
    for feature in state.features:
        key = random_bits(key, feature) if state.members[level, feature] else key
    for position in range(count):
        feature, number = state.features[position], level * count + position
        own, is_new = base.hash + category_hash(feature), not state.members[level, feature]
        for earlier in range(level * count):
            is_new &= state.hashes[earlier] != own
        if not is_new:
            continue
        state.hashes[number] = own
        for lane in range(width):
            at, column = number * width + lane, state.first_column + number * width + lane
            state.fresh[at // PACK_WIDTH], state.names[at] = True, ctr_name(key, feature) + np.uint64(lane)
            table.rsm_names[column] = ctr_name(key, feature)
            table.ctr_tables[column] = ctr_table_name(own, state.ctr_types[lane])
            table.weights[column] = base.weight * state.feature_weights[feature]


@subroutine
def _close(state: Combinations, table: ColumnTable, first: int, end: int) -> None:
    width = len(state.ctr_types)
    for number in range(first, end):
        state.hashes[number] = 0
    for at in range(first * width, end * width):
        state.slots[at // PACK_WIDTH] = -1
        table.weights[state.first_column + at], table.key_counts[state.first_column + at] = 0.0, 0


@kernel
def place_combinations(state: Combinations, places: Places, numbers: Longs, permutation: int, tasks: Ints) -> None:
    """Give those of these combinations that are in use their slots, and list the tasks of `build_ctrs`."""
    count, packs, listed = len(state.features), len(state.ctr_types) // PACK_WIDTH, 0
    for number in numbers:
        if state.hashes[number]:
            task = number // count, state.features[number % count], permutation
            slot, listed = _place(state, places, state.hashes[number], task, tasks, listed)
            for pack in range(packs):
                state.slots[number * packs + pack] = slot + pack
    tasks[listed, 3] = -1


@kernel
def note_key_counts(state: Combinations, table: ColumnTable, numbers: Longs, counts: Longs) -> None:
    """Copy what `build_ctrs` counted for these combinations, before other columns take their places."""
    width = len(state.ctr_types)
    for number in numbers:
        slot = state.slots[number * width // PACK_WIDTH]
        for lane in range(width if slot >= 0 else 0):
            table.key_counts[state.first_column + number * width + lane] = counts[slot]


@kernel
def place_splits(
    state: Combinations,
    places: Places,
    table: ColumnTable,
    splits: Ints,
    levels: Ints,
    permutations: Longs,
    tasks: Ints,
) -> None:
    """Give the tree CTRs among these levels' splits their locations, and list the tasks of `build_ctrs`."""
    listed = 0
    for level in levels:
        column, base = splits[level, 0], state.bases[level]
        for permutation in permutations[: len(permutations) if column >= state.first_column else 0]:
            task = i64(level), i64(-1), permutation
            base.slot, listed = _place(state, places, base.hash, task, tasks, listed)
            lane = (column - state.first_column) % len(state.ctr_types)
            byte = (base.slot + lane // PACK_WIDTH) * places.rows * PACK_WIDTH + lane % PACK_WIDTH
            table.locations[permutation, column, 0] = places.address + np.uint64(byte)
    tasks[listed, 3] = -1


@row_function
def _place(
    state: Combinations, places: Places, tensor: np.uint64, task: tuple[int, int, int], tasks: Ints, listed: int
) -> tuple[int, int]:
    """Find a tensor's first slot, and list its task if it is not in the cache. Also returns the number listed."""
    level, feature, permutation = task
    wanted, place = random_bits(tensor, permutation), -1
    for each in range(len(places.hashes)):
        place = max(place, each if places.hashes[each] == wanted else -1)
    is_missing, packs = place < 0, len(state.ctr_types) // PACK_WIDTH
    if is_missing:
        place = 0
        for each in range(len(places.hashes)):
            place = each if places.last_used[each] < places.last_used[place] else place
        places.hashes[place] = wanted
        places.has_splits[place] = state.bases[level].float_splits + state.bases[level].one_hot_splits > 0
        tasks[listed, 0], tasks[listed, 1], tasks[listed, 2], tasks[listed, 3] = (
            level,
            feature,
            permutation,
            place * packs,
        )
    places.clock[0] += 1
    places.last_used[place] = NEVER_USED + places.clock[0]
    return place * packs, listed + is_missing
