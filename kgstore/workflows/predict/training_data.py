"""The data that `train` reads: a snapshot of the graph, and the validation facts."""

from typing import NamedTuple

import numpy as np

from kgstore.errors import InputError, NotEnoughDataError
from kgstore.learning.graph.snapshot import FactArrays
from kgstore.learning.graph.vocabulary import UNKNOWN, Vocabulary
from kgstore.learning.rules.overrides import RuleOverrides
from kgstore.parameters import format_parameter
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.resolution.names import Triple
from kgstore.serving.rule_overrides import read_rule_overrides
from kgstore.serving.snapshots import read_constraints, read_literals, read_snapshot
from kgstore.serving.typed_facts import TypedFacts, read_type_pairs
from kgstore.storage.graph.base import Graph, StoreState


class TrainingSnapshot(NamedTuple):
    """Everything that training reads from the graph, at one revision."""

    state: StoreState
    facts: FactArrays
    """The facts to learn from: all but the uncertain ones that violate the schema."""
    typed_facts: TypedFacts
    overrides: RuleOverrides


def read_training_snapshot(graph: Graph) -> TrainingSnapshot:
    with graph.reading():
        state, evidence_reader, overrides = (
            graph.read_state(),
            EvidenceReader(graph),
            read_rule_overrides(graph),
        )
        vocabulary, facts = read_snapshot(graph, evidence_reader.after.schema.inverses)
        constraints = read_constraints(evidence_reader, vocabulary)
        literals = read_literals(graph, vocabulary)
        typed_facts = TypedFacts(vocabulary, facts.triples, read_type_pairs(graph), literals)
    facts = facts.select_rows(constraints.has_valid_types(facts.triples) | (facts.weights == 1))
    if not len(facts.triples):
        raise NotEnoughDataError("there are no facts to train on; import or replay some first")
    return TrainingSnapshot(state, facts, typed_facts, overrides)


def encode_validation_facts(
    vocabulary: Vocabulary, facts: FactArrays, validation_input: dict[Triple, float]
) -> FactArrays:
    """Encode the validation facts that have only known names and are not among `facts`."""
    triples = vocabulary.encode_triples(validation_input)
    is_usable = (triples != UNKNOWN).all(axis=1)
    is_usable[is_usable] = ~vocabulary.contains_triples(facts.triples, triples[is_usable])
    if not is_usable.any():
        raise InputError(
            f"none of the {len(validation_input):,} validation facts can be used; "
            "each must be absent from the store, and have only names that its facts have; "
            f"give other facts as {format_parameter('valid')}"
        )
    return FactArrays.from_triples(
        vocabulary, triples[is_usable], np.array(list(validation_input.values()))[is_usable]
    )
