"""Reading GraphML files and NetworkX graphs."""

import networkx
import pytest

from kgstore.errors import InputError
from tests.support.fact_files import read_evidence
from tests.support.helpers import (
    write_file,
)

GRAPHML = """<graphml>
      <key id="l" for="node" attr.name="Label" attr.type="string"/>
      <key id="t" for="node" attr.name="type" attr.type="string"><default>Person</default></key>
      <key id="r" for="edge" attr.name="Relation" attr.type="string"/>
      <key id="w" for="all" attr.name="weight" attr.type="double"><default>0.4</default></key>
      <graph edgedefault="directed">
        <node id="n0"><data key="l"> Ann </data><graph edgedefault="undirected">
          <node id="n0::n0"><data key="l">Bob</data></node>
          <edge id="met" source="n0::n0" target="n0"/></graph></node>
        <node id="n1"><data key="l">Ann</data></node>
        <edge id="e" source="n0" target="n1"><data key="r">knows</data></edge>
        <edge id="e" source="n0" target="n1" directed="false"><data key="r">likes</data></edge>
      </graph>
      <graph edgedefault="directed"><edge id="owes" source="n1" target="n0"/></graph>
    </graphml>"""


def test_read_input_keeps_nested_graphs_repeated_ids_and_defaults():
    evidence = read_evidence(write_file("a.graphml", GRAPHML))
    assert evidence.weights == {
        ("Bob", "met", "Ann (n0)"): 0.4,
        ("Ann (n0)", "met", "Bob"): 0.4,
        ("Ann (n0)", "knows", "Ann (n1)"): 0.4,
        ("Ann (n0)", "likes", "Ann (n1)"): 0.4,
        ("Ann (n1)", "likes", "Ann (n0)"): 0.4,
        ("Ann (n1)", "owes", "Ann (n0)"): 0.4,
    }
    assert evidence.entity_details["Bob"] == {"types": {"Person"}}


def test_read_input_requires_edge_direction():
    with pytest.raises(InputError, match="edgedefault"):
        read_evidence(write_file("a.graphml", GRAPHML.replace(' edgedefault="directed"', "")))


def test_read_input_replaces_generated_node_ids_by_names():
    graph = networkx.Graph([("n0", "n1", {"label": "knows", "type": "Undirected"})])
    graph.add_nodes_from([("n0", {"name": "Ada"}), ("n1", {"name": "Bob"})])
    networkx.write_graphml(graph, "a.graphml")
    assert read_evidence("a.graphml").triples == {("Ada", "knows", "Bob"), ("Bob", "knows", "Ada")}


def test_read_input_reads_lightrag_graphml():
    graph = networkx.Graph()
    graph.add_node("Ann", entity_type="person")
    graph.add_edge("Ann", "Lab", weight=7.0, keywords="employment", description="She works there.")
    networkx.write_graphml(graph, "a.graphml")
    evidence = read_evidence("a.graphml")
    assert evidence.triples == {("Ann", "employment", "Lab"), ("Lab", "employment", "Ann")}
    assert evidence.entity_details == {"Ann": {"types": {"person"}}}


def test_read_input_reads_networkx_edge_attributes():
    graph = networkx.DiGraph([("Köln", "Rhein", {"label": "lies on", "weight": 0.9})])
    assert read_evidence(graph).weights == {("Köln", "lies on", "Rhein"): 0.9}
