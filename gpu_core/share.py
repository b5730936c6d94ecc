"""One shard's share of work that all of them could do."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Share(NamedTuple):
    """Shares are consecutive and as even as they can be, so putting them end to end keeps the order of ties."""

    number: int
    shares: int

    def run(self, length: int) -> range:
        return range(length * self.number // self.shares, length * (self.number + 1) // self.shares)

    def of(self, items: Sequence[T]) -> Sequence[T]:
        run = self.run(len(items))
        return items[run.start : run.stop]


WHOLE = Share(0, 1)
