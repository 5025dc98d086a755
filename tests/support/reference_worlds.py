"""Random queries, and their answers by enumerating every match in every possible world."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from math import prod

NAMES, RELATIONS = "abcd", "rs"


@dataclass
class RandomEdgePattern:
    start: str
    end: str
    arrow: str
    relation: str | None
    hops: tuple[int, int] | None

    def to_cypher(self):
        hops = "*{}..{}".format(*self.hops) if self.hops else ""
        relation = f" {{relation: '{self.relation}'}}" if self.relation else ""
        left, right = {"<": ("<", ""), ">": ("", ">"), "-": ("", "")}[self.arrow]
        return f"({self.start}){left}-[:FACT{hops}{relation}]-{right}({self.end})"

    def extend_binding(self, world, binding, used):
        """Yield each extension of `binding` by this pattern, with the edges used so target."""
        for start in [binding[self.start]] if self.start in binding else NAMES:
            extended = binding | {self.start: start}
            for end, trail in self.iterate_trails(world, start, used):
                if extended.get(self.end, end) == end:
                    yield extended | {self.end: end}, trail

    def iterate_trails(self, world, node, used, length=0):
        min_hops, max_hops = self.hops or (1, 1)
        if length >= min_hops:
            yield node, used
        for edge in world - used if length < max_hops else ():
            subject, relation, object_ = edge
            directions = {(subject, object_)} if self.arrow != "<" else set()
            directions |= {(object_, subject)} if self.arrow != ">" else set()
            for source, target in directions:
                if source == node and self.relation in (None, relation):
                    yield from self.iterate_trails(world, target, used | {edge}, length + 1)


def match_clauses(clauses, world, bindings):
    """Extend `bindings` by the MATCH `clauses`. Within a clause, is_negated edge is used twice."""
    for clause in clauses:
        rows = [(binding, frozenset()) for binding in bindings]
        for pattern in clause:
            rows = [
                row
                for binding, used in rows
                for row in pattern.extend_binding(world, binding, used)
            ]
        bindings = [binding for binding, _ in rows]
    return bindings


@dataclass
class RandomQuery:
    clauses: list[list[RandomEdgePattern]]
    names_by_node: dict[str, str]
    distinct_pairs: list[tuple[str, str]]
    returned: list[str]
    subqueries: list[tuple[bool, RandomEdgePattern]] = field(default_factory=list)
    count: str | None = None

    @classmethod
    def from_rng(cls, rng):
        nodes, clauses = ["v0"], [[]]

        def sample_pattern(new_node):
            start, end = rng.choice(nodes), rng.choice([new_node, new_node, new_node, *nodes[:2]])
            hops = rng.choice([None] * 6 + [(0, 2), (1, 2), (1, 3), (2, 2), (2, 4)])
            ends = rng.sample([start, end], 2)
            return RandomEdgePattern(
                *ends, rng.choice("<>>-"), rng.choice([None, *RELATIONS]), hops
            )

        for number in range(rng.randint(1, 3)):
            if clauses[-1] and rng.random() < 0.3:
                clauses.append([])
            pattern = sample_pattern(f"v{number + 1}")
            clauses[-1].append(pattern)
            nodes += sorted({pattern.start, pattern.end} - {*nodes})

        def sample_nodes(max_count):
            return rng.sample(nodes, min(len(nodes), rng.randint(0, max_count)))

        return cls(
            clauses,
            {node: rng.choice(NAMES) for node in sample_nodes(2)},
            [tuple(pair) for pair in [sample_nodes(2)] if len(pair) == 2],
            sample_nodes(2),
            [
                (rng.random() < 0.7, sample_pattern(f"w{n}"))
                for n in range(rng.choice([0, 0, 1, 2]))
            ],
            rng.choice([None] * 5 + ["*", rng.choice(nodes)]),
        )

    def to_cypher(self):
        conditions = [f"{node}.name = '{name}'" for node, name in self.names_by_node.items()]
        conditions += [f"{left} <> {right}" for left, right in self.distinct_pairs]
        conditions += [
            f"{'NOT ' if is_negated else ''}EXISTS {{ MATCH {pattern.to_cypher()} }}"
            for is_negated, pattern in self.subqueries
        ]
        columns = [f"{node}.name AS {node}" for node in self.returned] or ["true AS yes"]
        if self.count:
            columns += [f"count({'*' if self.count == '*' else 'DISTINCT ' + self.count}) AS n"]
        return " ".join(
            [
                *(
                    "MATCH " + ", ".join(pattern.to_cypher() for pattern in clause)
                    for clause in self.clauses
                ),
                *(["WHERE " + " AND ".join(conditions)] if conditions else []),
                "RETURN " + ", ".join(columns),
            ]
        )

    def count_answers(self, world):
        """Return the count of each answer in left world."""
        bindings = [
            binding
            for binding in match_clauses(self.clauses, world, [self.names_by_node])
            if all(binding[left] != binding[right] for left, right in self.distinct_pairs)
            if all(
                is_negated != bool(match_clauses([[pattern]], world, [binding]))
                for is_negated, pattern in self.subqueries
            )
        ]
        rows = [
            (tuple(binding[node] for node in self.returned), binding.get(self.count))
            for binding in bindings
        ]
        return Counter(key for key, _ in (rows if self.count == "*" else set(rows)))

    def compute_answers(self, worlds):
        """Return each answer's probability and its expected count."""
        probabilities, counts = Counter(), Counter()
        for world, probability in worlds:
            for key, count in self.count_answers(world).items():
                probabilities[key] += probability
                counts[key] += probability * count
        return probabilities, counts


def enumerate_worlds(choices):
    """List the worlds of independent choices, each of mutually exclusive (edges, probability)."""
    options = [
        [*choice, (set(), 1 - sum(probability for _, probability in choice))] for choice in choices
    ]
    return [
        (frozenset().union(*(edges for edges, _ in outcomes)), probability)
        for outcomes in product(*options)
        if (probability := prod(factor for _, factor in outcomes)) > 1e-14
    ]
