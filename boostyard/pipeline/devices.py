"""The kinds of device that a job can train on."""

from typing import Literal

Device = Literal["cpu", "gpu"]
