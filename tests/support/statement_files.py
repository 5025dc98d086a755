"""The statement files in `cypher/`."""

from tests.support.helpers import ROOT

CYPHER_DIRECTORY = ROOT / "cypher"


def list_statement_names(engine=None):
    """List the statements that `engine` can run, or all statements if it is None."""
    names = set()
    for path in CYPHER_DIRECTORY.rglob("*.cypher"):
        name, *variant, _ = str(path.relative_to(CYPHER_DIRECTORY)).split(".")
        if engine is None or variant in ([], [engine]):
            names.add(name)
    assert len(names) > 80
    return sorted(names)
