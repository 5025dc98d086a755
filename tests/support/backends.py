"""The location of a test's store."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from kgstore import Store
from kgstore.cli import main

GRAPH_URL = os.environ.get("KGSTORE_TEST_GRAPH")
SQL_URL = os.environ.get("KGSTORE_TEST_SQL")


@dataclass
class Backend:
    """Where a test's store is, in the forms that Python and the command line take."""

    path: Path
    graph: str | None = None
    sql: str | None = None

    def open(self, **options):
        return Store(self.path, graph=self.graph, sql=self.sql, **options)

    @property
    def flags(self):
        servers = ["--graph", self.graph, "--sql", self.sql] if self.graph else []
        return ["--store", str(self.path), *servers]

    def run(self, *arguments):
        words = [*self.flags, *map(str, arguments)]
        return CliRunner().invoke(main, words, catch_exceptions=False)

    def run_json(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def run_failing(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 1, result.output
        assert result.stdout == ""
        return result.stderr
