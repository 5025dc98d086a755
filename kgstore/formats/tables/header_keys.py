"""The normalized headers, and JSON keys, by which other tools name each role, by priority."""

from itertools import product

_SUFFIXES = (
    *("", "entity", "node", "id", "entityid", "nodeid", "uri", "iri", "name", "label"),
    *("text",),
)


def _add_suffixes(*pairs: tuple[str, str]) -> list[tuple[str, str]]:
    """Return each pair of header keys with each of `_SUFFIXES`."""
    return [(start + suffix, end + suffix) for (start, end), suffix in product(pairs, _SUFFIXES)]


SPECIFIC_PAIRS = (
    (":startid", ":endid"),
    *_add_suffixes(("subject", "object"), ("head", "tail"), ("subj", "obj")),
    *_add_suffixes(("entity1", "entity2"), ("node1", "node2"), ("entitya", "entityb")),
    ("nodea", "nodeb"),
    ("participanta", "participantb"),
)
_GENERIC_PAIRS = (
    *(("s", "o"), ("h", "t"), ("sub", "obj")),
    *_add_suffixes(("source", "target"), ("src", "dst"), ("src", "tgt"), ("src", "dest")),
    *_add_suffixes(("source", "destination"), ("from", "to"), ("start", "end")),
    *(("entity", "value"), ("left", "right"), ("xname", "yname")),
)
"""Header keys of the subject and the object, by priority. These have other meanings too."""
ENDPOINT_PAIRS = (*SPECIFIC_PAIRS, *_GENERIC_PAIRS)
MIXED_SUBJECTS = (
    *(start for start, _ in SPECIFIC_PAIRS),
    *("entity", "sourceentity", "sourcenode", "s", "src", "from", "source"),
)
MIXED_OBJECTS = (
    *(end for _, end in SPECIFIC_PAIRS),
    *("targetentity", "targetnode", "target", "dst", "to", "o", "value"),
)
"""For a header that has no complete pair, such as `head, relation, target`."""
UNAMBIGUOUS_ENDPOINTS = frozenset(("subject", "object", "head", "tail", "subj", "entity1", "node1"))
PROVENANCE_KEYS = ("source", "src", "from")
RELATIONS = (
    *(":type", "predicate", "relation", "relationship", "rel"),
    *(
        stem + suffix
        for stem in ("predicate", "relation", "relationship", "rel")
        for suffix in ("id", "uri", "iri", "type", "name", "label", "text")
    ),
    *("pred", "property", "propertyid", "metaedge", "interactiontype"),
)
GENERIC_RELATIONS = ("edgelabel", "label", "edgetype", "type", "interaction", "attribute", "verb")
"""These name the relation only in a header that has none of `RELATIONS`."""
FALLBACK_RELATIONS = ("p", "r", "edge", "link", "linktype", "effect", "action", "edgekey")
SUMMARY_RELATIONS = ("keywords", "description")
"""LightRAG and GraphRAG have no relation names; these summarize a weighted edge."""
CONFIDENCES = ("confidence", "probability", "weight", "score", "conf", "prob", "confidencescore")
NODE_IDS = (":id", "id", "entity", "entityid", "node", "nodeid", "qid", "uri", "iri", "curie")
NODE_TYPES = (
    *(":label", "type", "types", "class", "category", "entitytype", "nodetype", "kind"),
    *("labels", "label"),
)
EDGE_LISTS = (
    *("triples", "facts", "edges", "links", "relationships", "relations", "triplets"),
    *("rows", "data"),
)
