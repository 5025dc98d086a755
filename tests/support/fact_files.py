"""Reading and writing files of facts without a store."""

from collections import defaultdict

from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.exported_graph import LabelledName
from kgstore.formats.inputs import ReadOptions, normalize_inputs
from kgstore.formats.outputs import open_output
from kgstore.formats.readers import FactReader
from kgstore.formats.writers import create_graph_writer
from tests.support.helpers import write_file

RDF_PREFIXES = """PREFIX : <e:>
PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#>
PREFIX owl: <http://www.w3.org/2002/07/owl#>
"""


class RecordingEvidence(SourceEvidence):
    """Exposes what a reader adds. A certain fact has the weight None."""

    def __init__(self):
        super().__init__()
        self.weights = {}
        self.entity_details = defaultdict(dict)
        self.reports = []
        self.ignored_columns = []

    def add_facts(self, facts):
        facts = list(facts)
        super().add_facts(facts)
        self.weights |= {tuple(triple): weight for *triple, weight in facts}

    def add_details(self, kind, detail, pairs):
        pairs = list(pairs)
        super().add_details(kind, detail, pairs)
        for name, value in pairs if kind == "entity" else ():
            self.entity_details[name].setdefault(detail, set()).add(value)

    @property
    def triples(self):
        return set(self.weights)


def read_evidence(source, confidence=None, **options):
    """Read one input as `import` does."""
    reader, evidence = FactReader(confidence, ReadOptions(**options)), RecordingEvidence()
    (normalized_source,) = normalize_inputs([source])
    reader.read_input(normalized_source, evidence)
    evidence.reports = [table.create_report() for table in reader.tables]
    evidence.ignored_columns = [name for table in reader.tables for name in table.ignored_columns]
    return evidence


def write_lines(lines, name="table.csv"):
    """Write a file from lines that are separated by ` / `."""
    return write_file(name, lines.replace(" / ", "\n") + "\n")


class InMemoryGraph:
    """An `ExportedGraph` of uncertain facts, given as a weight for each triple."""

    columns = ("subject", "relation", "object", "probability", "basis")
    has_evidence = True

    def __init__(self, weights):
        self._weights = weights

    def iterate_rows(self):
        return ((*triple, weight, "raw") for triple, weight in self._weights.items())

    def iterate_typed_rows(self):
        return ((row, None) for row in self.iterate_rows())

    def iterate_entities(self):
        names = {name for subject, _, object_ in self._weights for name in (subject, object_)}
        return ((name, None, []) for name in sorted(names))

    def iterate_name_pages(self, kind):
        if kind == "entity":
            yield [LabelledName(*entity, labels=()) for entity in self.iterate_entities()]


def write_graph(path, weights):
    """Write facts as `export` does."""
    writer = create_graph_writer(path, None)
    with open_output(path) as file:
        writer.write_graph(file, InMemoryGraph(weights))
