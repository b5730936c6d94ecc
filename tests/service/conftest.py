"""Each test that takes `api` or `deployment` runs twice: on the embedded set-up, and on Postgres and Redis."""

import itertools
from collections.abc import Callable, Iterator

import psycopg
import pytest

from tests.service.deployment import Api, Deployment, Json, churn_csv, new_name
from tests.service.servers import free_port, postgres_server, redis_server

Settings = Callable[[], dict[str, str]]


@pytest.fixture(scope="session")
def server_settings() -> Iterator[Settings]:
    """Each call gives the URLs of an empty Postgres database and an empty Redis one."""
    numbers = itertools.count()
    with postgres_server() as postgres, redis_server(free_port()) as redis:

        def fresh() -> dict[str, str]:
            number = next(numbers)
            with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE test{number}")
            return {"BOOSTYARD_DATABASE_URL": f"{postgres}/test{number}", "BOOSTYARD_BROKER_URL": f"{redis}/{number}"}

        yield fresh


@pytest.fixture(scope="session", params=["embedded", "postgres"])
def settings(request: pytest.FixtureRequest) -> Settings:
    if request.param == "embedded":
        return dict
    fresh: Settings = request.getfixturevalue("server_settings")
    return fresh


@pytest.fixture(scope="session")
def api(settings: Settings, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    """One `boostyard serve` that tests share. Each uses names of its own, and leaves no job running."""
    with Deployment(tmp_path_factory.mktemp("service"), settings()) as deployment:
        yield deployment.listen("serve", "--device=cpu")


@pytest.fixture(scope="session")
def churn(api: Api) -> Json:
    return api.upload(churn_csv(), name=new_name())


@pytest.fixture(scope="session")
def trained(api: Api, churn: Json) -> Json:
    """A job that has succeeded, with 30 trees."""
    return api.train(churn, params={"iterations": 30, "learning_rate": 0.3}, model_name=new_name())
