"""The services that tests share, how tests are shared among processes, and `--fail-on-skip`.

A test that takes `api` or `settings` runs twice: on the embedded set-up, and on Postgres and Redis. The fixtures are
here so that each set-up's service starts once for all folders. They import inside, because `make gpu-check` loads this
file on hosts that have only the engine's dependencies.
"""

import itertools
import re
from collections.abc import Generator
from typing import TypeVar

import pytest

Report = TypeVar("Report", pytest.TestReport, pytest.CollectReport)

# Whether there is a GPU is the one thing that CI cannot install.
_ALLOWED_REASON = re.compile(r"This machine has (no|a) GPU")


@pytest.fixture(scope="session")
def server_settings():
    """Each call gives the URLs of an empty Postgres database and an empty Redis one."""
    import psycopg

    from tests.support.servers import free_port, postgres_server, redis_server

    numbers = itertools.count()
    with postgres_server() as postgres, redis_server(free_port()) as redis:

        def fresh() -> dict[str, str]:
            number = next(numbers)
            with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE test{number}")
            return {"BOOSTYARD_DATABASE_URL": f"{postgres}/test{number}", "BOOSTYARD_BROKER_URL": f"{redis}/{number}"}

        yield fresh


@pytest.fixture(scope="session", params=["embedded", "postgres"])
def settings(request):
    return dict if request.param == "embedded" else request.getfixturevalue("server_settings")


@pytest.fixture(scope="session")
def api(settings, tmp_path_factory):
    """One `boostyard serve` that tests share. Each uses names of its own, and leaves no job running."""
    from tests.support.deployment import Deployment

    with Deployment(tmp_path_factory.mktemp("service"), settings()) as deployment:
        yield deployment.listen("serve", "--device=cpu")


@pytest.fixture(scope="session")
def churn(api):
    from tests.support.deployment import churn_csv, new_name

    return api.upload(churn_csv(), name=new_name())


@pytest.fixture(scope="session")
def trained(api, churn):
    """A job that has succeeded, with 30 trees."""
    from tests.support.deployment import new_name

    return api.train(churn, params={"iterations": 30, "learning_rate": 0.3}, model_name=new_name())


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """The API in the test's own process."""
    from tests.support.in_process import Service

    return Service(tmp_path_factory.mktemp("in-process"))


def pytest_addoption(parser: pytest.Parser) -> None:
    """With `--fail-on-skip`, a missing tool cannot hide a test in CI."""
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
