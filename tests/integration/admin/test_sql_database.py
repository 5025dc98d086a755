"""The SQL database's encodings, URL options and write lock."""

import pytest
import sqlalchemy

from kgstore import KgstoreError, Store
from kgstore.errors import LockTimeoutError
from kgstore.storage.sql.database import SqlDatabase
from tests.support.helpers import generate_families

QUICK = {"minutes": 0.01, "epochs": 2, "dim": 4}


@pytest.fixture
def create_database(postgres):
    """Return a function from an encoding to the URL of a new database that has it."""
    with postgres.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:

        def create(encoding):
            connection.exec_driver_sql(
                f"CREATE DATABASE encoded ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
            )
            return postgres.url.set(database="encoded").render_as_string(hide_password=False)

        yield create
        connection.exec_driver_sql("DROP DATABASE IF EXISTS encoded WITH (FORCE)")


@pytest.mark.server
def test_train_stores_any_name_in_an_sql_ascii_database(create_database):
    with Store("store", sql=create_database("SQL_ASCII")) as store:
        store.migrate()
        store.add([*generate_families(4), ("mother0", "住む", "河流")])
        store.train(name="modèle 河", **QUICK)
        assert [model.name for model in store.models()] == ["modèle 河"]
        assert "河流" in [row.object for row in store.predict("father0", "住む", top=100)]


@pytest.mark.server
def test_migrate_refuses_a_latin1_database(create_database):
    with (
        Store("store", sql=create_database("LATIN1")) as store,
        pytest.raises(KgstoreError, match=r"encoding LATIN1.*ENCODING 'UTF8'"),
    ):
        store.migrate()


@pytest.mark.server
def test_require_encodable_accepts_only_the_characters_of_the_encoding(create_database):
    database = SqlDatabase(create_database("LATIN1"))
    database.require_encodable(["Zürich"])
    with pytest.raises(KgstoreError, match="encoding LATIN1"):
        database.require_encodable(["Zürich", "河流"])
    database.close()


@pytest.mark.server
def test_url_query_options_reach_the_server(servers):
    url = sqlalchemy.make_url(servers.sql).update_query_dict({"application_name": "reporting"})
    database = SqlDatabase(url.render_as_string(hide_password=False))
    with database.reading() as connection:
        assert connection.exec_driver_sql("SHOW application_name").scalar() == "reporting"
    database.close()


def test_writing_times_out_while_another_writer_holds_the_lock(backend, tmp_path):
    holder, waiter = (
        SqlDatabase(backend.sql or tmp_path / "models.sqlite", 0.05) for _ in range(2)
    )
    with (
        holder.writing(),
        pytest.raises(LockTimeoutError, match=r"timed out after 0\.05 s"),
        waiter.writing(),
    ):
        pass
    with waiter.writing() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM kg_models").scalar() == 0
    holder.close()
    waiter.close()
