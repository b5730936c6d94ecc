"""Where a job can train. Each device has a queue of its name."""

from typing import Literal

Device = Literal["cpu", "gpu"]
