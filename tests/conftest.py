"""How tests are shared among processes, and `--fail-on-skip`, so that in CI a missing tool cannot hide a test."""

import re
from collections.abc import Generator
from typing import TypeVar

import pytest

Report = TypeVar("Report", pytest.TestReport, pytest.CollectReport)

# Whether there is a card is the one thing that CI cannot install.
_ALLOWED_REASON = re.compile(r"This machine has (no|a) GPU")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--fail-on-skip", action="store_true", help="fail skipped tests, unless they depend on a real GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """The tests of one set-up stay together, so that its service starts once. Others stay with their file."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        item.add_marker(pytest.mark.xdist_group(parameters.get("settings", item.path.stem)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    return _judge((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    return _judge((yield), collector.config)


def _judge(report: Report, config: pytest.Config) -> Report:
    if config.getoption("--fail-on-skip") and report.skipped and isinstance(report.longrepr, tuple):
        reason = report.longrepr[2]
        if not _ALLOWED_REASON.search(reason):
            report.outcome = "failed"
            report.longrepr = f"No test may be skipped in this run. {reason}"
    return report
