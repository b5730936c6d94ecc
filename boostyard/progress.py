"""The progress bar of a training run, for the client and the command line."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn


class ProgressBar:
    """Draws on standard error. Where that is not a terminal, only the last state is written."""

    def __init__(
        self, description: str, *, visible: bool = True, waiting: str = "waiting to start", unit: str = "trees"
    ) -> None:
        self._unit = unit
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[state]}", markup=False),
            console=Console(stderr=True, quiet=not visible),
            redirect_stdout=False,  # Rich would move what the program prints to standard error.
            disable=not visible,
        )
        self._task = self._progress.add_task(description, total=None, state=waiting)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._progress.stop()

    def update(
        self,
        done: int,
        total: int,
        remaining_seconds: float | None,
        metrics: Mapping[str, float | None],
        at_most: bool = False,
    ) -> None:
        parts = [f"{done:,}/{total:,} {self._unit}"]
        if remaining_seconds:
            parts.append(f"{'at most ' if at_most else ''}{timedelta(seconds=round(remaining_seconds))} left")
        parts += [f"{name} {value:.4g}" for name, value in metrics.items() if value is not None]
        # By time, since training may stop long before `total`.
        elapsed = self._progress.tasks[0].elapsed or 0.0
        share = elapsed / (elapsed + remaining_seconds) if remaining_seconds else done / total
        self._progress.update(self._task, completed=share, total=1, state="  ".join(parts))
