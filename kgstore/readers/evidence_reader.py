"""Loads evidence from the graph on demand, and resolves its names.

While a change is pending, the evidence has two views: `before` the change and `after` it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import orjson

from kgstore.evidence.sample_sets import ResolvedSample, SampleSet
from kgstore.evidence.schema import Schema
from kgstore.evidence.source_records import USABLE_OUTCOMES, Prompt
from kgstore.evidence.verdicts import VerdictIndex
from kgstore.resolution.aliases import MERGE_KEYS, Aliases, Merge
from kgstore.resolution.name_index import NameIndex
from kgstore.resolution.names import Triple, collect_name_keys, make_name_key
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import (
    SampleRow,
    has_prompts,
    has_verdicts,
    parse_cited_ids,
    read_fact_records,
    read_name_records,
    read_prompt_samples,
    read_prompts,
    read_verdict_rows,
)
from kgstore.storage.graph.sources import (
    STATES_AFTER_CHANGE,
    STATES_BEFORE_CHANGE,
    SourceKind,
    StoredDeclaration,
    list_declarations,
)

_MAX_CACHED_NAME_KEYS = 200_000
_VISIBLE_STATES = STATES_BEFORE_CHANGE | STATES_AFTER_CHANGE

type SubjectRelation = tuple[str, str]
type PromptKey = Prompt
"""What the replies of one distribution share: a resolved question, or a text and passage."""


class EvidenceRecord(NamedTuple):
    """What one source stores on the subjects under one key, before aliases are applied."""

    source_id: str
    source_state: str
    source_name: str
    source_kind: str
    facts: dict[str, dict[str, dict[str, Any]]]
    """By subject, relation and object: a `Weight` or, from an audit, stored `AuditScores`."""


class EvidenceView:
    """The evidence, as far as it has been loaded, of the sources that are in one of `states`."""

    def __init__(self, states: frozenset[str], declarations: Sequence[StoredDeclaration]) -> None:
        self.states = states
        self.merges: dict[str, Merge] = {}
        """By source name."""
        self.stored_schema: dict[str, Any] = {}
        for declaration in declarations:
            if declaration.state not in states:
                continue
            if declaration.kind == SourceKind.SCHEMA:
                self.stored_schema = orjson.loads(declaration.content)
            elif declaration.kind == SourceKind.MERGE:
                self.merges[declaration.name] = MERGE_KEYS.decode(orjson.loads(declaration.content))
        self.aliases = Aliases(self.merges.values(), self.stored_schema)
        self.schema = Schema.from_stored(
            self.stored_schema, partial(self.aliases.get_canonical_name, "relation")
        )
        self.name_index = NameIndex(self.aliases)
        self.verdicts = VerdictIndex(self.schema)
        self.samples: defaultdict[PromptKey, list[ResolvedSample]] = defaultdict(list)
        self.prompt_keys: dict[str, PromptKey] = {}
        """By prompt id."""

    def resolve_prompt_key(self, prompt: Prompt) -> PromptKey:
        """Return the key of `prompt`. All wordings of one question have the same key."""
        if prompt.subject is None or prompt.relation is None:
            return prompt
        subject = self.name_index.resolve_name("entity", prompt.subject)
        relation = self.name_index.resolve_name("relation", prompt.relation)
        return Prompt(text=None, passage=None, subject=subject, relation=relation)

    def get_usable_samples(self, prompt_key: PromptKey) -> list[ResolvedSample]:
        return [sample for sample in self.samples[prompt_key] if sample.outcome in USABLE_OUTCOMES]

    def build_sample_set(self, prompt_key: PromptKey) -> SampleSet:
        return SampleSet(self.get_usable_samples(prompt_key), self.schema)

    def resolve_subject_relation(self, subject: str, relation: str) -> SubjectRelation:
        """Apply the aliases to a subject and a relation from a file."""
        if not self.aliases.alias_keys:
            return subject, relation
        get_canonical_name = self.aliases.get_canonical_name
        return get_canonical_name("entity", subject), get_canonical_name("relation", relation)

    def add_samples(
        self,
        rows: Iterable[SampleRow],
        prompts: Mapping[str, Prompt],
        surface_triples_by_json: Mapping[str, list[list[str]]],
    ) -> None:
        """Resolve and add the samples of newly loaded `prompts`, whose names must be loaded."""
        samples_by_id: dict[str, ResolvedSample] = {}
        triples_by_json: dict[str, list[Triple]] = {}  # replies often repeat
        for row in rows:
            if row.source_state not in self.states:
                continue
            if row.sample_id not in samples_by_id:
                prompt = prompts[row.prompt_id]
                if row.prompt_id not in self.prompt_keys:
                    self.prompt_keys[row.prompt_id] = self.resolve_prompt_key(prompt)
                surface_triples = surface_triples_by_json[row.triples_json]
                if row.triples_json not in triples_by_json:
                    triples_by_json[row.triples_json] = [
                        self.name_index.resolve_triple(*triple) for triple in surface_triples
                    ]
                triples = triples_by_json[row.triples_json]
                sample = ResolvedSample(
                    row.sample_id, row.llm, row.outcome, prompt, surface_triples, triples, set()
                )
                samples_by_id[row.sample_id] = sample
                self.samples[self.prompt_keys[row.prompt_id]].append(sample)
            samples_by_id[row.sample_id].sources.add(row.source_name)


class EvidenceReader:
    """Loads names, samples and verdicts into both views, and caches them for one operation."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        declarations = list_declarations(graph)
        self.before = EvidenceView(STATES_BEFORE_CHANGE, declarations)
        self.after = EvidenceView(STATES_AFTER_CHANGE, declarations)
        self.prompts: dict[str, Prompt] = {}
        """By id."""
        self.mentioned_keys: set[str] = set()
        """The loaded name keys that some reply or verdict uses."""
        self._views = (self.before, self.after)
        self._about_json_by_key: defaultdict[str, list[str]] = defaultdict(list)
        self._loaded_verdict_ids: set[str] = set()

    def expand_alias_keys(self, keys: Iterable[str]) -> set[str]:
        """Return `keys` and every key that a chain of aliases, in either view, connects to them."""
        expanded = set(keys)
        if not any(view.aliases.alias_keys for view in self._views):
            return expanded
        frontier = expanded
        while frontier:
            neighbors: set[str] = set()
            for view in self._views:
                alias_keys = view.aliases.alias_keys
                for key in frontier & alias_keys.keys():
                    neighbors |= alias_keys[key]
            frontier = neighbors - expanded
            expanded |= frontier
        return expanded

    def load_names(self, keys: Iterable[str]) -> None:
        """Add the entries of `keys` and of their aliases to both name indexes."""
        new_keys = self.expand_alias_keys(key for key in keys if key not in self.after.name_index)
        for view in self._views:
            for key in new_keys:
                view.name_index.add_empty_entry(key)
        records = read_name_records(self.graph, new_keys)
        for key, state, names_json, about_json, is_mentioned in records:
            stored_names = orjson.loads(names_json) if names_json else {}
            for view in self._views:
                if state in view.states:
                    entry = view.name_index[key]
                    entry.add_stored_names(stored_names)
                    if about_json:  # a subject is never a literal
                        entry.can_be_literal = False
            if about_json and state in _VISIBLE_STATES:
                self._about_json_by_key[key].append(about_json)
            if is_mentioned:
                self.mentioned_keys.add(key)

    def evict_cached_names(self) -> None:
        """Empty the name indexes if they are large, to bound the memory of a bulk change."""
        if len(self.after.name_index) > _MAX_CACHED_NAME_KEYS:
            self.before.name_index.clear()
            self.after.name_index.clear()
            self._about_json_by_key.clear()

    def find_referring_keys(self, keys: Iterable[str]) -> set[str]:
        """Return the keys of all the surface forms that can resolve to a name under `keys`."""
        alias_keys = self.expand_alias_keys(keys)
        self.load_names(alias_keys)
        title_keys: set[str] = set()
        for view in self._views:
            for key in alias_keys:
                title_keys.update(view.name_index.get_title_keys(key))
        return alias_keys | title_keys

    def find_ids_by_key(self, keys: Iterable[str], record_kind: str) -> set[str]:
        """Return the ids of the `prompts` or `verdicts` that have a subject under `keys`."""
        keys = set(keys)
        self.load_names(keys)
        ids: set[str] = set()
        for key in keys:
            for about_json in self._about_json_by_key.get(key, ()):
                ids.update(parse_cited_ids(about_json, record_kind))
        return ids

    def find_ids_by_subject(self, subjects: Iterable[str], record_kind: str) -> set[str]:
        """Return the ids of the `prompts` or `verdicts` that may be about any of `subjects`."""
        if not self._has_records[record_kind]:
            return set()
        keys = {make_name_key("entity", subject) for subject in subjects}
        return self.find_ids_by_key(self.find_referring_keys(keys), record_kind)

    @cached_property
    def _has_records(self) -> dict[str, bool]:
        return {"prompts": has_prompts(self.graph), "verdicts": has_verdicts(self.graph)}

    def load_prompts(self, ids: Iterable[str]) -> set[PromptKey]:
        """Load the samples of the prompts `ids`, and of all prompts that may share their keys.

        Returns:
            The keys, in the `after` view, of the prompts that were not loaded before.
        """
        loaded_ids: set[str] = set()
        new_ids = set(ids) - self.prompts.keys()
        while new_ids:
            self._load_samples(new_ids)
            loaded_ids |= new_ids
            keys = {view.prompt_keys.get(id_) for view in self._views for id_ in new_ids}
            subjects = {key.subject for key in keys if key and key.subject}
            related_ids = self.find_ids_by_subject(subjects, "prompts")
            new_ids = related_ids - self.prompts.keys() - loaded_ids
        prompt_keys = self.after.prompt_keys
        return {prompt_keys[id_] for id_ in loaded_ids if id_ in prompt_keys}

    def load_verdicts(self, ids: Iterable[str]) -> None:
        """Add the verdicts `ids` to both views, unless they are loaded already."""
        new_ids = set(ids) - self._loaded_verdict_ids
        self._loaded_verdict_ids |= new_ids
        rows = read_verdict_rows(self.graph, new_ids)
        self.load_names(key for row in rows for key in row.verdict.get_name_keys())
        for view in self._views:
            for row in rows:
                if row.source_state in view.states:
                    view.verdicts.add_verdict(
                        row.verdict, row.source_name, row.source_kind, view.name_index
                    )

    def read_evidence_records(self, keys: Iterable[str]) -> Iterator[EvidenceRecord]:
        """Read the records, in any state, with facts on the subjects under `keys` or aliases."""
        rows = read_fact_records(self.graph, self.expand_alias_keys(keys))
        return (
            EvidenceRecord(source_id, state, name, kind, orjson.loads(facts_json))
            for source_id, state, name, kind, facts_json in rows
        )

    def _load_samples(self, prompt_ids: set[str]) -> None:
        prompts = read_prompts(self.graph, prompt_ids)
        self.prompts |= prompts
        rows = read_prompt_samples(self.graph, prompt_ids)
        distinct_texts = {row.triples_json for row in rows}
        surface_triples_by_json = {text: orjson.loads(text) for text in distinct_texts}
        keys = collect_name_keys(
            triple for triples in surface_triples_by_json.values() for triple in triples
        )
        for prompt in prompts.values():
            if prompt.subject and prompt.relation:
                keys.add(make_name_key("entity", prompt.subject))
                keys.add(make_name_key("relation", prompt.relation))
        self.load_names(keys)
        for view in self._views:
            view.add_samples(rows, prompts, surface_triples_by_json)
