import os
import signal

import pytest

from tests.support.backends import GRAPH_URL, SQL_URL, Backend
from tests.support.chat_server import ChatServer
from tests.support.released_stores import copy_to_neo4j

HAS_SERVERS = bool(GRAPH_URL and SQL_URL)
MATCH_KGSTORE_NODES = "MATCH (n) WHERE any(label IN labels(n) WHERE label STARTS WITH 'Kg')"
START_COMMAND = 'eval "$(scripts/servers start)" && pytest'


def pytest_configure():
    # A run in the background ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The servers hold one store, so their tests run serially in one process."""
    for item in items:
        if item.get_closest_marker("server"):
            item.add_marker(pytest.mark.xdist_group("servers"))


def pytest_terminal_summary(terminalreporter):
    if not HAS_SERVERS:
        terminalreporter.write_line(f"To include the Neo4j and PostgreSQL tests: {START_COMMAND}")


def pytest_runtest_setup(item):
    if item.get_closest_marker("server") and not HAS_SERVERS:
        outcome = pytest.fail if os.environ.get("KGSTORE_TEST_NEEDS_SERVERS") else pytest.skip
        outcome("needs Neo4j and PostgreSQL")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test may find the developer's own store."""
    for name in ("KGSTORE_STORE", "KGSTORE_GRAPH", "KGSTORE_SQL", "NEO4J_URI", "NEO4J_DATABASE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def driver():
    import neo4j

    auth = (os.environ.get("NEO4J_USERNAME", "neo4j"), os.environ.get("NEO4J_PASSWORD", ""))
    with neo4j.GraphDatabase.driver(
        GRAPH_URL, auth=auth, notifications_min_severity="OFF"
    ) as neo4j_driver:
        yield neo4j_driver


@pytest.fixture(scope="session")
def postgres():
    import sqlalchemy

    engine = sqlalchemy.create_engine(
        sqlalchemy.make_url(SQL_URL).set(drivername="postgresql+psycopg")
    )
    yield engine
    engine.dispose()


@pytest.fixture
def embedded(tmp_path):
    return Backend(tmp_path / "store")


@pytest.fixture
def empty_servers(tmp_path, driver, postgres):
    import sqlalchemy

    driver.execute_query(f"{MATCH_KGSTORE_NODES} DETACH DELETE n")
    with postgres.begin() as connection:
        for table in sqlalchemy.inspect(connection).get_table_names():
            if table.startswith("kg_"):
                connection.exec_driver_sql(f"DROP TABLE {table} CASCADE")
    return Backend(tmp_path / "unused", GRAPH_URL, SQL_URL)


@pytest.fixture
def servers(empty_servers):
    with empty_servers.open() as store:
        store.migrate()
    return empty_servers


@pytest.fixture(params=["embedded", pytest.param("servers", marks=pytest.mark.server)])
def backend(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["embedded", pytest.param("neo4j", marks=pytest.mark.server)])
def on_engine(request):
    """Return a function that copies an embedded graph to the engine, and returns its URL."""

    def copy_to_engine(directory):
        if request.param == "embedded":
            return None
        url = request.getfixturevalue("servers").graph
        driver = request.getfixturevalue("driver")
        driver.execute_query(f"{MATCH_KGSTORE_NODES} AND NOT n:KgLock DETACH DELETE n")
        copy_to_neo4j(directory, driver)
        return url

    return copy_to_engine


@pytest.fixture
def store(backend):
    with backend.open() as open_store:
        yield open_store


@pytest.fixture
def embedded_store(embedded):
    """A store for tests that do not depend on the engine."""
    with embedded.open() as open_store:
        yield open_store


@pytest.fixture
def chat():
    with ChatServer() as server:
        yield server
        server.released.set()
        server.shutdown()
