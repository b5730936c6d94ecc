"""The file that keeps a race's fits, so that it can be run in parts."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.contenders import CONTENDERS
from benchmarks.trials import Loss, Measurement

_VERSION = 1


@dataclass(frozen=True)
class Fit:
    shape: str
    title: str
    loss: Loss
    contender: str
    trees: int
    main: bool  # whether the tables show it
    measurement: Measurement


class ResultsFile:
    """`setting` describes the machine and the options that all its fits share."""

    def __init__(self, path: Path, setting: str) -> None:
        self._path = path
        self.setting = setting
        self.fits: list[Fit] = []
        if path.exists():
            stored = json.loads(path.read_text())
            if stored["version"] != _VERSION:
                raise SystemExit(f"{path} is in another version of the format. Name other --results.")
            self.setting = stored["setting"]
            self.fits = [Fit(**fit | {"measurement": Measurement(**fit["measurement"])}) for fit in stored["fits"]]

    def curves(self, shape: str) -> dict[str, list[Fit]]:
        """By contender, with the fewest trees first."""
        fits = sorted((fit for fit in self.fits if fit.shape == shape), key=lambda fit: fit.trees)
        return {name: curve for name in CONTENDERS if (curve := [fit for fit in fits if fit.contender == name])}

    def has(self, shape: str, contender: str, trees: int) -> bool:
        return any(fit.trees == trees for fit in self.curves(shape).get(contender, ()))

    def forget(self, shape: str, contender: str) -> None:
        self.fits = [fit for fit in self.fits if (fit.shape, fit.contender) != (shape, contender)]

    def add(self, fit: Fit) -> None:
        self.fits.append(fit)
        stored = {"version": _VERSION, "setting": self.setting, "fits": [asdict(fit) for fit in self.fits]}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_name(f"{self._path.name}.draft")
        draft.write_text(json.dumps(stored, indent=1) + "\n")
        draft.replace(self._path)
