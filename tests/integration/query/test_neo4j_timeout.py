"""`cypher` on Neo4j stops waiting for a server that overruns the timeout."""

import neo4j
import pytest

from kgstore.errors import QueryError

pytestmark = pytest.mark.server


def test_cypher_disconnects_when_the_server_misses_the_timeout(servers, driver, monkeypatch):
    create_query = neo4j.Query
    with servers.open() as store:
        store.add([("a", "r", "b")])
        update = "MATCH (e:KgEntity {name: 'a'}) SET e.title = $title"
        # The server gets no timeout, and the query blocks on another transaction's lock.
        with driver.session() as session, session.begin_transaction(timeout=20) as blocker:
            blocker.run(update, title="blocker").consume()
            with monkeypatch.context() as patch:
                patch.setattr(neo4j, "Query", lambda text, tags, _: create_query(text, tags, 0))
                with pytest.raises(QueryError, match=r"stopped after its timeout of 0\.5 s"):
                    store.cypher(update, {"title": "late"}, write=True, timeout=0.5)
            blocker.run("RETURN 1").consume()  # fails if the client waited for its timeout
            blocker.rollback()
        store.cypher("MATCH (e:KgEntity {name: 'a'}) SET e.name = 'a'", write=True)
        rows = store.cypher("MATCH (e:KgEntity {name: 'a'}) RETURN e.title AS title")
        assert rows == [{"title": None}]
