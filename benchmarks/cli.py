"""The command line: choose a shape, measure each contender on its cases, print the tables."""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.catalogue import CATALOGUE
from benchmarks.contenders import CONTENDERS
from benchmarks.machine import describe_machine, describe_versions, usable_cores
from benchmarks.report import Results, case_table, summary_table
from benchmarks.runner import measure
from benchmarks.shapes import SHAPES, positive
from benchmarks.trials import Case, Trial, Unavailable

_LOSSES = "each loss and grow policy beside CatBoost, on a real dataset that fits it"
_RECOVERY = "the cost of snapshots, and the time to resume after every process is killed"
_SERVING = "batch prediction beside CatBoost's, and a one-row request beside /healthz"
_LOAD = "polling clients, event streams and steady predictions beside a running job"
_UPLOAD = "uploading and typing a CSV file, beside PyArrow reading it"
_SHARDING = "one process beside shards and XGBoost on a Dask cluster, and what travels for each tree"
_TUNING = "test error after tuning in the service, beside that of the defaults"
_FEATURE_EVALUATION = "verdicts on planted columns, and the cost of continuations beside retraining for each set"
_HISTORY = "listing and claiming jobs, with a short history and a long one"


def main() -> None:
    arguments = _parser().parse_args()
    arguments.run(arguments)


def _time_training(arguments: Namespace) -> None:
    with TemporaryDirectory(prefix="boostyard-benchmark-") as scratch:
        cases = SHAPES[arguments.shape].cases(arguments, Path(scratch))
        print(f"Machine: {describe_machine(arguments.device)}")
        print(f"Versions: {describe_versions()}")
        print(f"Device: {arguments.device}; threads: {arguments.threads}; seeds: {arguments.seeds}", flush=True)
        results = [_compare(case, arguments) for case in cases]
    if summary := summary_table(results):
        print(f"\n{summary}")
    if not any(results):
        raise SystemExit("No contender could run.")


def _run_module(arguments: Namespace) -> None:
    """Imported late, because these need CatBoost or the service, which the training shapes can do without."""
    import_module(f"benchmarks.{arguments.shape.replace('-', '_')}").run(arguments)


def _time_recovery(arguments: Namespace) -> None:
    from benchmarks import recovery

    recovery.run(arguments)


def _compare(case: Case, arguments: Namespace) -> Results:
    trials = [Trial(case, arguments.device, arguments.threads, seed) for seed in range(arguments.seeds)]
    results, absent = {}, []
    for contender in arguments.contenders:
        try:
            results[contender] = measure(contender, trials)
        except Unavailable as reason:
            absent.append(f"{CONTENDERS[contender].title} ({reason})")
    print(f"\n{case_table(case, results)}", flush=True)
    if absent:
        print(f"\nNot run: {'; '.join(absent)}.", flush=True)
    return results


def _parser() -> ArgumentParser:
    parser = ArgumentParser("python -m benchmarks", description="Time Boostyard beside CatBoost, LightGBM and XGBoost.")
    shapes = parser.add_subparsers(dest="shape", required=True)
    for name, shape in SHAPES.items():
        command = shapes.add_parser(name, help=shape.summary, description=shape.summary)
        command.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
        command.add_argument("--device", choices=["cpu", "gpu"], default="cpu", help="(default: %(default)s)")
        command.add_argument("--threads", type=positive, default=usable_cores(), help="(default: %(default)s)")
        command.add_argument("--seeds", type=positive, default=1, help="runs to average (default: %(default)s)")
        shape.add_arguments(command)
        command.set_defaults(run=_time_training)
    _losses_arguments(shapes.add_parser("losses", help=_LOSSES, description=_LOSSES))
    _serving_arguments(shapes.add_parser("serving", help=_SERVING, description=_SERVING))
    _load_arguments(shapes.add_parser("load", help=_LOAD, description=_LOAD))
    _history_arguments(shapes.add_parser("history", help=_HISTORY, description=_HISTORY))
    _recovery_arguments(shapes.add_parser("recovery", help=_RECOVERY, description=_RECOVERY))
    _upload_arguments(shapes.add_parser("upload", help=_UPLOAD, description=_UPLOAD))
    _sharding_arguments(shapes.add_parser("sharding", help=_SHARDING, description=_SHARDING))
    _tuning_arguments(shapes.add_parser("tuning", help=_TUNING, description=_TUNING))
    _feature_evaluation_arguments(
        shapes.add_parser("feature-evaluation", help=_FEATURE_EVALUATION, description=_FEATURE_EVALUATION)
    )
    return parser


def _losses_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds NAME.train.parquet and NAME.test.parquet")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="such as Huber or Lossguide (default: all)")
    parser.add_argument("--trees", type=positive, default=1000, help="(default: %(default)s)")
    parser.add_argument("--seeds", type=positive, default=1, help="runs to average (default: %(default)s)")
    parser.add_argument("--threads", type=positive, default=usable_cores(), help="(default: %(default)s)")
    parser.set_defaults(run=_run_module)


def _serving_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds NAME.train.parquet and NAME.test.parquet")
    parser.add_argument("--dataset", choices=CATALOGUE, default="adult", help="(default: %(default)s)")
    parser.add_argument("--trees", type=positive, default=1000, help="(default: %(default)s)")
    parser.add_argument("--rows", type=positive, default=200_000, help="in the batch (default: %(default)s)")
    parser.add_argument("--requests", type=positive, default=1000, help="of one row (default: %(default)s)")
    parser.add_argument("--threads", type=positive, default=usable_cores(), help="(default: %(default)s)")
    parser.set_defaults(run=_run_module)


def _load_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--pollers", type=positive, default=200, help="each asks once a second (default: %(default)s)")
    parser.add_argument("--streams", type=positive, default=50, help="(default: %(default)s)")
    parser.add_argument("--predictions", type=positive, default=20, help="a second (default: %(default)s)")
    parser.add_argument("--rows", type=positive, default=1_000_000, help="of the running job (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=60, help="after the warm-up (default: %(default)s)")
    parser.set_defaults(run=_run_module)


def _history_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", type=positive, default=100_000, help="in the long history (default: %(default)s)")
    parser.add_argument("--repeats", type=positive, default=200, help="of each operation (default: %(default)s)")
    parser.add_argument("--postgres", nargs=2, metavar="URL", help="two empty databases to fill, in place of SQLite")
    parser.set_defaults(run=_run_module)


def _upload_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=positive, default=5_700_000, help="of 20 columns, 1 GB (default: %(default)s)")
    parser.add_argument("--wide-columns", type=positive, default=10_000, help="(default: %(default)s)")
    parser.add_argument("--wide-rows", type=positive, default=1000, help="(default: %(default)s)")
    parser.add_argument("--repeats", type=positive, default=3, help="of each file (default: %(default)s)")
    parser.set_defaults(run=_run_module)


def _sharding_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", help="of real datasets, to shard one of them by features")
    parser.add_argument("--dataset", choices=CATALOGUE, default="amazon", help="in the folder (default: %(default)s)")
    parser.add_argument("--rows", type=positive, default=4_000_000, help="with no folder (default: %(default)s)")
    parser.add_argument("--trees", type=positive, default=200, help="(default: %(default)s)")
    parser.add_argument("--shards", type=int, choices=range(2, 65), default=2, metavar="N", help="(default: 2)")
    parser.add_argument("--repeats", type=positive, default=1, help="of each contender (default: %(default)s)")
    parser.set_defaults(run=_run_module)


def _tuning_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds NAME.train.parquet and NAME.test.parquet")
    four = ["california", "diamonds", "ames", "adult"]
    parser.add_argument("--datasets", nargs="+", choices=CATALOGUE, default=four, help="(default: %(default)s)")
    parser.add_argument("--trials", type=positive, default=30, help="(default: %(default)s)")
    parser.add_argument("--trees", type=positive, default=1000, help="of the defaults too (default: %(default)s)")
    parser.add_argument("--workers", type=positive, default=usable_cores(), help="of one thread (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    parser.set_defaults(run=_run_module)


def _feature_evaluation_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seeds", type=positive, default=20, help="of the verdicts (default: %(default)s)")
    parser.add_argument("--rows", type=positive, default=25_000, help="of the cost (default: %(default)s)")
    parser.add_argument("--trees", type=positive, default=1000, help="of the cost (default: %(default)s)")
    parser.add_argument("--threads", type=positive, default=usable_cores(), help="(default: %(default)s)")
    parser.set_defaults(run=_run_module)


def _recovery_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=positive, default=200_000, help="(default: %(default)s)")
    parser.add_argument("--trees", type=positive, default=1000, help="(default: %(default)s)")
    parser.add_argument("--repeats", type=positive, default=3, help="of each setting (default: %(default)s)")
    parser.set_defaults(run=_time_recovery)
