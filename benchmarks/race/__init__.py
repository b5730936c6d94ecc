"""Boostyard beside its three peers on every shape of data, and a picture of test error against time."""

from benchmarks.race.command import add_arguments, run

__all__ = ["add_arguments", "run"]
