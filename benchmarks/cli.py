"""The command line. Each benchmark is a module of its name, with `add_arguments(parser)` and `run(arguments)`."""

import sys
from argparse import ArgumentParser
from importlib import import_module

BENCHMARKS = {
    "race": "every shape of data beside the peers, in parts if need be, and a picture of error against time",
    "dense": "synthetic rows of 28 numbers, Logloss, trees of depth 6",
    "real": "public datasets at default options",
    "defaults": "each default that differs from CatBoost's, beside CatBoost's value in our engine",
    "calibration": "the coverage of intervals and quantiles, and the calibration of probabilities, on public datasets",
    "text": "film reviews as text, and handwritten digits as vectors",
    "losses": "each loss and grow policy beside CatBoost, on a real dataset that fits it",
    "scaling": "what ten times the rows cost, or what more threads gain over one",
    "busy": "the default thread count beside one thread, while other processes want the cores",
    "classes": "what ten times the classes cost, and a categorical column beside them",
    "host-logic": "the share of a tree that is spent between its kernels",
    "host-time": "what a tree on the GPU costs the host, by real CuPy over the emulator",
    "bandwidth": "the histogram kernel beside this machine's memory bandwidth",
    "overhead": "a job in the service beside the same training in the engine",
    "latency": "a 10-tree job on 20,000 rows, from submission to success",
    "time-left": "how far the predicted finish of a job is from the real one",
    "serving": "prediction of a batch and of one row, beside CatBoost's",
    "throughput": "one-row requests a second, and the API's CPU time for each, by connections and API processes",
    "load": "polling clients, event streams and steady predictions beside a running job",
    "heavy": "one-row predictions on an idle service, under 45 SHAP requests, and under a 123 MB JSON body",
    "history": "listing and claiming jobs, with a short history and a long one",
    "recovery": "the cost of snapshots, and the time to resume after every process is killed",
    "upload": "uploading and typing a CSV file, beside PyArrow reading it",
    "appends": "a year of weekly appends: the room that they take, and the time of the first and the last",
    "sharding": "one process beside shards and XGBoost on a Dask cluster, and what travels for each tree",
    "tuning": "test error after tuning in the service, beside that of the defaults",
    "retraining": "weeks replayed through a schedule, beside CatBoost retrained on every row with no gate",
    "monitoring": "false alarms and rows to detection on real tables, flights replayed by date, and the overhead",
    "feature-evaluation": "verdicts on planted columns, and the cost of continuations beside retraining for each set",
}


def main() -> None:
    parser = ArgumentParser("python -m benchmarks", description="Time Boostyard beside other boosting libraries.")
    commands = parser.add_subparsers(metavar="BENCHMARK", required=True)
    for name, summary in BENCHMARKS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen one is imported, since some need CatBoost or the service, which others can do without.
        if sys.argv[1:2] == [name]:
            benchmark = import_module(f"benchmarks.{name.replace('-', '_')}")
            benchmark.add_arguments(command)
            command.set_defaults(run=benchmark.run)
    arguments = parser.parse_args()
    arguments.run(arguments)
