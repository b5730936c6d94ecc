"""What training ends with: warnings, metrics, the top features and where the model is."""

from dataclasses import asdict, dataclass
from typing import Any

from boostyard.cli.terminal import listed, number, print_json, print_table, say, warn

_TOP_FEATURES = 10
_BAR_CELLS = 24
_STOPS = {"early_stopping": ", stopped early", "time_limit": ", stopped at the time limit"}


@dataclass(frozen=True)
class TrainingSummary:
    """What `train` reports, with the same fields wherever the model was trained. `--json` prints them."""

    model: str  # What `boostyard predict` takes: a file, or name@version.
    path: str | None
    model_id: str | None
    job_id: str | None
    fingerprint: str
    target: str | list[str]
    loss_function: str
    tree_count: int
    best_iteration: int | None
    stop_reason: str
    device: str
    refit: bool
    metrics: dict[str, dict[str, float | None]]
    importance: dict[str, float]
    resolved_params: dict[str, Any]
    warnings: list[str]

    def show(self, *, as_json: bool) -> None:
        warn(self.warnings)
        if as_json:
            print_json(asdict(self))
            return
        trees = "1 tree" if self.tree_count == 1 else f"{self.tree_count:,} trees"
        early = _STOPS.get(self.stop_reason, "")
        say(f"A model of {listed(self.target)}: {trees}{early}, trained on the {self.device.upper()}", bold=True)
        say()
        self._show_metrics()
        say()
        self._show_features()
        say()
        if self.model_id:
            say(f"The model is {self.model} ({self.model_id}).")
        if self.path:
            say(f"Saved the model as {self.path}")

    def _show_metrics(self) -> None:
        parts = [part for part in ("eval", "learn") if self.metrics.get(part)]
        names = dict.fromkeys(name for part in parts for name in self.metrics[part])
        rows = ([name, *(number(self.metrics[part].get(name)) for part in parts)] for name in names)
        print_table(["METRIC", *map(str.upper, parts)], rows)
        if self.refit:
            say("EVAL is on held-out rows. The model was then trained again on every row.")

    def _show_features(self) -> None:
        top = list(self.importance.items())[:_TOP_FEATURES]
        largest = top[0][1] or 1.0
        rows = ([name, f"{share:5.1f}% {'■' * round(_BAR_CELLS * share / largest)}".rstrip()] for name, share in top)
        print_table(["FEATURE", "IMPORTANCE"], rows)
        if others := len(self.importance) - len(top):
            say(f"and {others:,} more")
