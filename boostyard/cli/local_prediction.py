"""Scoring with no server, through the service's own reader and writers."""

from collections.abc import Sequence
from pathlib import Path

from boostyard.cli.local import naming, workspace
from boostyard.pipeline.models.scoring import ReplyOptions, write_scores
from gpu_core import load_model
from gpu_core.api.tables import ReadOptions, open_table


def score_here(
    model_file: Path,
    data: Path,
    output: Path,
    media_type: str,
    keep: Sequence[str],
    *,
    explain: bool,
    reading: ReadOptions | None = None,
    raw: bool = False,
    interval: float | None = None,
    corrected: bool = False,
) -> list[str]:
    """Write the predictions or their explanations, and give the warnings."""
    with workspace(), output.open("wb") as file:
        with naming(model_file):
            model = load_model(model_file)
            # Checked here too, or a refusal would be put down to the data's file.
            model.check_probabilities(corrected)
            if interval is not None:
                model.check_interval(interval)
        options = ReplyOptions(media_type, keep, explain, raw, interval, corrected)
        with (
            naming(data),
            open_table(data, reading or ReadOptions(), expected=model.reader.types, to_score=True) as rows,
        ):
            return write_scores(model, str(model_file), rows, options, file)
