"""The libraries to measure. Each has a module with `run(trial) -> Outcome`, imported only in the trial's process."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contender:
    title: str
    needs: tuple[str, ...] = ()  # importable packages, beyond what gpu_core needs
    compiles: bool = False  # whether its first run on a machine compiles kernels


_SERVICE = ("fastapi", "httpx", "psutil")

CONTENDERS = {
    "service": Contender("Boostyard, service", _SERVICE, compiles=True),
    "default_job": Contender("Boostyard, holdout and refit", _SERVICE, compiles=True),
    "engine": Contender("Boostyard, engine", compiles=True),
    "fixed": Contender("Boostyard, 1,000 trees", compiles=True),
    "best": Contender("Boostyard, preset best", compiles=True),
    "catboost": Contender("CatBoost", ("catboost", "pandas")),
    "lightgbm": Contender("LightGBM", ("lightgbm", "pandas")),
    "xgboost": Contender("XGBoost", ("xgboost", "pandas")),
    "chimeraboost": Contender("ChimeraBoost", ("chimeraboost", "pandas"), compiles=True),
}
