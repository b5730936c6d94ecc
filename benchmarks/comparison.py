"""Measuring the chosen contenders on some cases, and printing the tables. `add_contenders` adds the arguments."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.catalogue import UNTUNED
from benchmarks.contenders import CONTENDERS
from benchmarks.machine import describe_machine, describe_versions
from benchmarks.report import Results, case_table, summary_table
from benchmarks.runner import measure
from benchmarks.trials import Case, Trial, Unavailable


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="boostyard-benchmark-") as folder:
        yield Path(folder)


def describe_run(arguments: Namespace) -> str:
    return (
        f"Machine: {describe_machine(arguments.device)}\nVersions: {describe_versions()}\n"
        f"Device: {arguments.device}; threads: {arguments.threads}; seeds: {arguments.seeds}"
    )


def trials_of(case: Case, arguments: Namespace) -> list[Trial]:
    return [Trial(case, arguments.device, arguments.threads, seed) for seed in range(arguments.seeds)]


def compare(cases: Sequence[Case], arguments: Namespace) -> None:
    print(describe_run(arguments), flush=True)
    results = [compare_on(case, arguments) for case in cases]
    by_name = {case.name: each for case, each in zip(cases, results, strict=True)}
    untuned = {name: each for name, each in by_name.items() if name in UNTUNED}
    groups = {"datasets": by_name} | ({"that chose no default": untuned} if untuned != by_name else {})
    for kind, group in groups.items():
        if table := summary_table(group, kind):
            print(f"\n{table}")
    if not any(results):
        raise SystemExit("No contender could run.")


def compare_on(case: Case, arguments: Namespace) -> Results:
    results, absent = {}, []
    for contender in arguments.contenders:
        try:
            results[contender] = measure(contender, trials_of(case, arguments))
        except Unavailable as reason:
            absent.append(f"{CONTENDERS[contender].title} ({reason})")
    print(f"\n{case_table(case.name, case.loss, results)}", flush=True)
    if absent:
        print(f"\nNot run: {'; '.join(absent)}.", flush=True)
    return results
