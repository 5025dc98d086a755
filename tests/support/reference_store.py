"""A naive reference implementation of the derivation of entities and facts from evidence.

It recomputes everything on each call, and shares no code with kgstore. The records of each kind
of source are:

- `facts`: (subject, relation, object, weight or None).
- `titles`, `types`: (entity, value).
- `replies`: (prompt, triples or None); a prompt is a text or a (subject, relation) tuple.
- `verdicts`: (subject, relation, object, bool), or (subject, relation, all objects, None).
- `merge`: (name kind, canonical name, alias).
- `schema`: (relation, settings).
"""

import re
from collections import Counter, defaultdict

TRIPLE_KINDS = ("entity", "relation", "entity")


def parse_number(name):
    return float(name.replace(",", "")) if re.fullmatch(r"[1-9][\d,.]*", name) else None


def normalize_name(kind, name):
    words = name.lower().split()
    if kind == "relation":
        return "".join(words).replace("_", "").replace("-", "")
    number = parse_number(name)
    return " ".join(words) if number is None else f"{number:g}"


def is_within_tolerance(name, reference, tolerance):
    value, reference_value = parse_number(name), parse_number(reference)
    if None in (tolerance, value, reference_value):
        return name == reference
    return abs(value - reference_value) <= tolerance * reference_value


class ReferenceStore:
    """Derives the expected contents of a store from `sources`: (kind, records) by name."""

    def __init__(self):
        self.sources = {}

    def list_sourced_records(self, source_kind):
        """Return (source name, record) for each record of the sources of one kind."""
        return [
            (name, record)
            for name, (kind, records) in self.sources.items()
            if kind == source_kind
            for record in records
        ]

    def list_records(self, source_kind):
        return [record for _, record in self.list_sourced_records(source_kind)]

    def get_schema_name(self, kind, name):
        if kind == "relation":
            for relation, settings in self.list_records("schema"):
                aliases = [
                    normalize_name(kind, alias) for alias in (relation, *settings["aliases"])
                ]
                if normalize_name(kind, name) in aliases:
                    return relation
        return name

    def get_canonical_name(self, kind, name):
        pairs = [
            (self.get_schema_name(kind, alias), self.get_schema_name(kind, keep))
            for merge_kind, keep, alias in self.list_records("merge")
            if merge_kind == kind
        ]
        component = {self.get_schema_name(kind, name)}
        for _ in pairs:
            for pair in pairs:
                if not component.isdisjoint(pair):
                    component.update(pair)
        replaced = {alias for alias, keep in pairs if alias != keep}
        return min(component - replaced or component)

    def get_schema(self):
        """Return the settings by canonical relation. A canonical name's own settings prevail."""
        declared = dict(sorted(dict(self.list_records("schema")).items()))
        schema = {self.get_canonical_name("relation", name): declared[name] for name in declared}
        for name, settings in declared.items():
            if self.get_canonical_name("relation", name) == name:
                schema[name] = settings
        return schema

    def get_setting(self, relation, setting):
        return self.get_schema().get(relation, {}).get(setting)

    def get_equivalent_triples(self, triple):
        inverses = {}
        for name, settings in sorted(self.get_schema().items()):
            inverse = name if settings.get("symmetric") else settings.get("inverse")
            inverse = inverse and self.get_canonical_name("relation", inverse)
            if inverse and name not in inverses and inverse not in inverses:
                inverses |= {name: inverse, inverse: name}
        subject, relation, object_ = triple
        if relation not in inverses:
            return {triple}
        return {triple, (object_, inverses[relation], subject)}

    def get_file_names(self, kind):
        names = set()
        for subject, relation, object_, _ in self.list_records("facts"):
            names |= {relation} if kind == "relation" else {subject, object_}
        if kind == "entity":
            names |= {name for name, _ in self.list_records("titles") + self.list_records("types")}
        return names

    def get_declared_names(self, kind):
        names = self.get_file_names(kind)
        for merge_kind, keep, alias in self.list_records("merge"):
            if merge_kind == kind:
                names |= {keep, alias}
        if kind == "relation":
            for relation, settings in self.list_records("schema"):
                names |= {relation, *settings["aliases"]}
        return names

    def find_matches(self, kind, surface_form):
        declared_names = self.get_declared_names(kind)
        if surface_form in declared_names:
            return {self.get_canonical_name(kind, surface_form)}
        labels = [(name, name) for name in declared_names]
        if kind == "entity":
            labels += self.list_records("titles")
        return {
            self.get_canonical_name(kind, name)
            for name, label in labels
            if normalize_name(kind, label) == normalize_name(kind, surface_form)
        }

    def count_variants(self, kind, surface_form):
        """Count the replies that use each surface form with the same normalized name."""
        counts = Counter()
        for prompt, triples in self.list_records("replies"):
            used = set()
            for triple in triples or ():
                used.update(zip(TRIPLE_KINDS, triple, strict=True))
            counts.update(used)
            if isinstance(prompt, tuple):
                counts.update(dict.fromkeys(zip(TRIPLE_KINDS, prompt, strict=False), 0))
        return {
            variant: count
            for (variant_kind, variant), count in counts.items()
            if variant_kind == kind
            and normalize_name(kind, variant) == normalize_name(kind, surface_form)
        }

    def is_literal(self, name):
        """Return whether `name` is a number that no verdict, reply or question has as a subject."""
        subjects = [subject for subject, *_ in self.list_records("verdicts")]
        for prompt, triples in self.list_records("replies"):
            subjects += [subject for subject, _, _ in triples or ()]
            if isinstance(prompt, tuple):
                subjects.append(prompt[0])
        number = parse_number(name)
        return number is not None and number not in map(parse_number, subjects)

    def resolve_name(self, kind, surface_form):
        matches = self.find_matches(kind, surface_form)
        if len(matches) == 1:
            return matches.pop()
        counts = {
            variant: count
            for variant, count in self.count_variants(kind, surface_form).items()
            if len(self.find_matches(kind, variant)) != 1
        }
        name = surface_form
        if counts:
            name = min(counts, key=lambda variant: (-counts[variant], variant))
            if self.is_literal(name):
                name = normalize_name(kind, name)
        return self.get_canonical_name(kind, name)

    def resolve_names(self, surface_forms):
        """Resolve a triple, or a subject and a relation."""
        return tuple(map(self.resolve_name, TRIPLE_KINDS, surface_forms, strict=False))

    def resolve_verdict_name(self, kind, name):
        if any(self.count_variants(kind, name).values()):
            return self.resolve_name(kind, name)
        return self.get_canonical_name(kind, name)

    def iter_verdicts(self, triple):
        for subject, relation, answer, verdict in self.list_records("verdicts"):
            if verdict is not None:
                names = (subject, relation, answer)
                resolved = map(self.resolve_verdict_name, TRIPLE_KINDS, names, strict=True)
                if tuple(resolved) == triple:
                    yield verdict
            elif self.resolve_names((subject, relation)) == triple[:2]:
                _, resolved_relation, object_ = triple
                tolerance = self.get_setting(resolved_relation, "tolerance")
                true_objects = [self.resolve_name("entity", name) for name in answer]
                if any(is_within_tolerance(object_, name, tolerance) for name in true_objects):
                    yield True
                elif not any(object_ in self.find_matches("entity", name) for name in answer):
                    yield False

    def derive_facts(self):
        """Return the properties of each stored fact, by triple."""
        samples_by_prompt = defaultdict(list)
        triples = set()
        for source, (prompt, surface_triples) in self.list_sourced_records("replies"):
            if surface_triples is not None:
                key = self.resolve_names(prompt) if isinstance(prompt, tuple) else prompt
                graph = set(map(self.resolve_names, surface_triples))
                samples_by_prompt[key].append((source, graph))
                triples |= graph
        assertions = []
        for source, (*names, weight) in self.list_sourced_records("facts"):
            triple = tuple(map(self.get_canonical_name, TRIPLE_KINDS, names, strict=True))
            assertions.append((source, triple, weight))
            triples.add(triple)

        events = {}
        for triple in triples:
            equivalents = self.get_equivalent_triples(triple)
            properties = self.derive_properties(equivalents, assertions, samples_by_prompt.values())
            events |= dict.fromkeys(equivalents, properties)
        facts = {}
        for triple in triples:
            probability = min(
                self.normalize_probability(equivalent, events)
                for equivalent in self.get_equivalent_triples(triple)
            )
            facts[triple] = events[triple] | {"probability": probability}
        return facts

    def derive_properties(self, equivalents, assertions, sample_sets):
        """Return the properties of a triple and its inverse, before exclusivity is applied."""
        sources, weights, counts = set(), [], []
        for source, triple, weight in assertions:
            if triple in equivalents:
                sources.add(source)
                weights.append(weight)
        for samples in sample_sets:
            agreeing_sources = [source for source, graph in samples if equivalents & graph]
            if agreeing_sources:
                sources.update(agreeing_sources)
                counts.append((len(agreeing_sources), len(samples)))
        confidence = max((1.0 if weight is None else weight for weight in weights), default=None)
        verdicts = {verdict for triple in equivalents for verdict in self.iter_verdicts(triple)}
        verdict = verdicts.pop() if len(verdicts) == 1 else None
        if verdict is not None:
            probability, basis = float(verdict), "verdict"
        elif None in weights:
            probability, basis = 1.0, "certain"
        else:
            smoothed_marginals = [count / (total + 1) for count, total in counts]
            probability, basis = max([confidence or 0, *smoothed_marginals]), "raw"
        return {
            "sources": sorted(sources),
            "confidence": confidence,
            "marginal": max((count / total for count, total in counts), default=None),
            "verdict": verdict,
            "plausibility": None,
            "p_true": None,
            "probability": probability,
            "basis": basis,
        }

    def normalize_probability(self, triple, events):
        """Return the probability of `triple` among the objects of its subject and relation."""
        _, relation, object_ = triple
        probability = events[triple]["probability"]
        if not self.get_setting(relation, "single_valued") or events[triple]["basis"] != "raw":
            return probability
        tolerance = self.get_setting(relation, "tolerance")
        facts = {other[2]: fact for other, fact in events.items() if other[:2] == triple[:2]}
        raw_names = {name for name, fact in facts.items() if fact["basis"] == "raw"}

        def get_sort_key(name):
            return -facts[name]["probability"], name in raw_names, name

        answers = []
        for name in sorted(facts, key=get_sort_key):
            matches = [answer for answer in answers if is_within_tolerance(name, answer, tolerance)]
            if not matches:
                answers.append(name)
            elif name == object_ and matches[0] not in raw_names:
                return probability
        if any(facts[name]["probability"] and name not in raw_names for name in answers):
            return 0.0
        return probability / max(1, sum(facts[name]["probability"] for name in answers))

    def list_details(self, source_kind, name):
        """Return (is from an alias, value) for each of an entity's `titles` or `types`."""
        return [
            (entity != name, value)
            for entity, value in self.list_records(source_kind)
            if self.get_canonical_name("entity", entity) == name
        ]

    def derive_entities(self, facts):
        """Return each entity's title and types, given the result of `derive_facts`."""
        declared_names = self.get_declared_names("entity")
        names = {self.get_canonical_name("entity", name) for name in declared_names}
        for subject, _, object_ in facts:
            names |= {subject, object_}
        entities = {}
        for name in names:
            _, title = min(self.list_details("titles", name), default=(False, None))
            entities[name] = title, sorted({type_ for _, type_ in self.list_details("types", name)})
        return entities

    def derive_literal_values(self, entities):
        """Return the value of each of `entities` that is a numeric literal."""
        names = entities.keys() - self.get_file_names("entity")
        return {name: parse_number(name) for name in names if self.is_literal(name)}
