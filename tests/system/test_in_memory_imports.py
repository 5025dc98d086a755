"""The in-memory API starts without the heavy libraries."""

import subprocess
import sys


def test_import_of_in_memory_api_loads_no_database_or_compiler():
    script = (
        "import sys;"
        "from kgstore import GraphLLM, ProbabilityCalibrator, EmbeddingTable, mean_rank;"
        "print(sys.modules.keys() & {'neo4j', 'ladybug', 'sqlalchemy', 'numba', 'scipy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
