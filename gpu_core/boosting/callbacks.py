"""Hooks through which a caller follows or stops training."""

from gpu_core.boosting.history import IterationRecord
from gpu_core.plan import Plan


class Callback:
    """Override the hooks you need. An exception raised in one aborts training."""

    def on_start(self, plan: Plan) -> None:
        """Called once, before any tree is grown."""

    def after_replayed_tree(self) -> None:
        """Called for each tree that is taken from a snapshot, which gets no `after_iteration`."""

    def after_iteration(self, record: IterationRecord) -> bool | None:
        """Called after each tree. Return True to stop and keep the model so far."""
        return None
