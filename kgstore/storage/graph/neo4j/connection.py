"""Connecting to a Neo4j server with the credentials that are meant for it."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError

from kgstore.errors import InputError, StorageError
from kgstore.storage.graph.statements import (
    NEO4J,
    render_statement,
)

_SCHEMES = {scheme + security for scheme in ("bolt", "neo4j") for security in ("", "+s", "+ssc")}
_CONNECTION_SECONDS = 10
_DEFAULT_PORT = 7687


class Neo4jServer:
    """The database that holds a store. Given a URL, it connects on first use."""

    def __init__(self, server: str | neo4j.Driver) -> None:
        self._server = server
        self._driver = None if isinstance(server, str) else server
        self.location = strip_credentials(server) if isinstance(server, str) else "the given driver"
        self._database = os.environ.get("NEO4J_DATABASE") or None
        self._connect_lock = threading.Lock()

    @contextmanager
    def open_session(self, access: str, fetch_size: int = -1) -> Iterator[neo4j.Session]:
        """Open a session in which the driver's errors become `StorageError`."""
        with self._connect_lock:
            if self._driver is None:
                self._driver = connect_driver(str(self._server))
        try:
            with self._driver.session(
                database=self._database,
                default_access_mode=access,
                bookmark_manager=self._driver.execute_query_bookmark_manager,
                notifications_min_severity="OFF",
                fetch_size=fetch_size,
            ) as session:
                yield session
        except (DriverError, Neo4jError) as error:
            raise StorageError(f"Neo4j at {self.location} failed: {format_error(error)}") from error

    def fetch_rows(self, text: str, parameters: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
        """Run a reading statement in a transaction of its own."""
        with self.open_session(neo4j.READ_ACCESS) as session:
            try:
                # One round trip, where a transaction that retries takes three.
                return list(session.run(text, dict(parameters)))
            except (DriverError, Neo4jError) as error:
                if not error.is_retryable():
                    raise
            return session.execute_read(
                lambda transaction: list(transaction.run(text, dict(parameters)))
            )

    def terminate_transactions(self, tag: str, access: str = neo4j.WRITE_ACCESS) -> None:
        """Terminate the transactions tagged `tag`, on the server that `access` routes to."""
        with self.open_session(access) as session:
            session.run(
                render_statement("connection/terminate_transactions", NEO4J), tag=tag
            ).consume()

    def close(self) -> None:
        """Close the driver, unless the caller supplied it."""
        if isinstance(self._server, str) and self._driver is not None:
            self._driver.close()
            self._driver = None


def strip_credentials(url: str) -> str:
    """Return `url` without its credentials and options."""
    parts = _parse_url(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def connect_driver(
    url: str, auth: tuple[str, str] | None = None, store_url: str | None = None
) -> neo4j.Driver:
    """Connect to `url`.

    `NEO4J_PASSWORD` is sent only to the server of `NEO4J_URI`, or else of `store_url` if given.
    """
    parts, address = _parse_url(url), strip_credentials(url)
    credentials_url = os.environ.get("NEO4J_URI") or store_url or url
    remedy = "check NEO4J_USERNAME and NEO4J_PASSWORD"
    if parts.password is not None:
        auth = (unquote(parts.username or "neo4j"), unquote(parts.password))
        remedy = "check the user and password in its URL"
    elif auth is not None:
        remedy = "check KGSTORE_OTHER_USERNAME and KGSTORE_OTHER_PASSWORD"
    elif "://" not in credentials_url or not is_same_server(credentials_url, url):
        remedy = "NEO4J_PASSWORD was not sent, because NEO4J_URI or the store names another server"
    elif password := os.environ.get("NEO4J_PASSWORD"):
        auth = (parts.username or os.environ.get("NEO4J_USERNAME") or "neo4j", password)

    uri = f"{address}?{parts.query}" if parts.query else address
    try:
        driver = neo4j.GraphDatabase.driver(uri, auth=auth, connection_timeout=_CONNECTION_SECONDS)
    except ConfigurationError:
        # Neither the options nor the driver's message is repeated, since they may hold a secret.
        raise InputError(
            f"the options in the URL of {address} are invalid; routing options need the neo4j:// "
            "scheme, and look like ?policy=NAME"
        ) from None
    try:
        driver.verify_connectivity()
    except (DriverError, Neo4jError, OSError, ValueError) as error:
        driver.close()
        if isinstance(error, AuthError):
            message = f"Neo4j at {address} refused the user or password; {remedy}"
        else:
            message = f"cannot reach Neo4j at {address}; is it running? ({format_error(error)})"
        raise StorageError(message) from error
    return driver


def is_same_server(first_url: str, second_url: str) -> bool:
    """Return whether two URLs have the same host and port."""
    return _get_host_and_port(_parse_url(first_url)) == _get_host_and_port(_parse_url(second_url))


def format_error(error: Exception) -> str:
    """Return the message of a driver's error."""
    if isinstance(error, Neo4jError):
        return error.message or str(error)
    return " ".join(str(error).split())


def _parse_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if (
            parts.scheme in _SCHEMES
            and parts.hostname
            and parts.port != 0
            and "@" not in parts.path
        ):
            return parts
    except ValueError:
        pass
    # The URL is not repeated, since a malformed one may show its password.
    raise InputError("a graph URL must look like bolt://host:7687 or neo4j+s://host")


def _get_host_and_port(parts: SplitResult) -> tuple[str | None, int]:
    host = "localhost" if parts.hostname in ("127.0.0.1", "::1") else parts.hostname
    return host, parts.port or _DEFAULT_PORT
