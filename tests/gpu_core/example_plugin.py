"""The example plug-in's classes, without installing it."""

import runpy
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "examples" / "plugin"
_NAMES = runpy.run_path(str(FOLDER / "boostyard_example_plugin.py"))
Focal, Profit = _NAMES["Focal"], _NAMES["Profit"]
