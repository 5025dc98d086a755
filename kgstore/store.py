"""`Store`, the facade with one method for each command. Workflows are imported on first use."""

# String annotations keep `inspect.signature` working, although most of their types are not loaded.
from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Literal,
    Self,
    overload,
)

from kgstore.errors import InputError
from kgstore.parameters import format_parameter
from kgstore.records import Rows
from kgstore.storage.locations import resolve_locations
from kgstore.workflows.query.complete import complete_from_prompt, complete_prefix
from kgstore.workflows.query.cypher import run_cypher
from kgstore.workflows.query.find import find_entities

if TYPE_CHECKING:
    import networkx

    from kgstore import records
    from kgstore.formats.inputs import Input, ReadOptions
    from kgstore.serving.model_cache import ModelCache
    from kgstore.storage.drivers import Neo4jDriver, SqlEngine
    from kgstore.storage.graph.base import Graph
    from kgstore.storage.sql.database import SqlDatabase
    from kgstore.workflows.believe.review import VerdictCallback

_IMPORT_LOCK = threading.RLock()
"""Serializes lazy imports. Threads that import one library through different modules can form a
cycle of module locks, which Python breaks by exposing a partly initialized module."""


def _create_read_options(
    format: str | None,
    encoding: str | None,
    columns: Mapping[str, str] | None,
    sheet: str | None,
    header: bool | None,
    base: str | None = None,
) -> ReadOptions:
    with _IMPORT_LOCK:
        from kgstore.formats.inputs import ReadOptions

    return ReadOptions(
        format=format,
        encoding=encoding,
        columns=columns or {},
        sheet=sheet,
        header=header,
        base=base,
    )


def _return_rows[**Arguments, Item](
    method: Callable[Arguments, list[Item]],
) -> Callable[Arguments, list[Item]]:
    """Make a method return its list as `Rows`, which a notebook shows as a table."""

    @wraps(method)
    def call_method(*args: Arguments.args, **kwargs: Arguments.kwargs) -> list[Item]:
        return Rows(method(*args, **kwargs))

    return call_method


def _retry_reads[**Arguments, Result](
    method: Callable[Concatenate[Store, Arguments], Result],
) -> Callable[Concatenate[Store, Arguments], Result]:
    """Mark a method that only reads and may be repeated, so that on Neo4j it takes no lock."""

    @wraps(method)
    def call_method(store: Store, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return store._graph.retry_reads(partial(method, store, *args, **kwargs))

    return call_method


class Store:
    """A knowledge store: a graph database of evidence and facts, and an SQL database of models.

    There is one method for each command. Threads may share a store. A parameter that takes a file's
    path also takes the file's rows, as tuples or dicts. Any method may raise `StorageError`, and
    one that writes raises `InputError` if the store is read-only.

    Args:
        path: The directory of the embedded databases. The default is `KGSTORE_STORE`, else
            `.kgstore`. If it is given, the environment selects no server.
        graph: A Neo4j URL or a `neo4j.Driver`, to use instead of the embedded graph. The store
            never closes a driver that it is given.
        sql: A PostgreSQL URL or a SQLAlchemy `Engine`, to use instead of SQLite. The store never
            disposes of an engine that it is given.
        read_only: Whether to reject every method that writes.
        lock_timeout: The seconds to wait for another process's lock. The default is
            `KGSTORE_LOCK_TIMEOUT`, else 600.

    Raises:
        InputError: If `path` is a file or a URL, or `lock_timeout` is not positive.

    Example:
        >>> from kgstore import Store
        >>> with Store("birds") as birds:
        ...     birds.add([("red kite", "eats", "carrion", 0.9)]).facts.added
        1
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        graph: str | Neo4jDriver | None = None,
        sql: str | SqlEngine | None = None,
        read_only: bool = False,
        lock_timeout: float | None = None,
    ) -> None:
        self.read_only = read_only
        self._locations = resolve_locations(path, graph, sql, lock_timeout)
        self._graph = self._locations.open_graph(self._recover_pending_writes)
        self._initialization_lock = threading.RLock()
        self._sql_database: SqlDatabase | None = None
        self._model_cache: ModelCache | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the databases, except a driver or engine that the caller passed in.

        Example:
            >>> from kgstore import Store
            >>> Store("birds").close()
        """
        self._graph.close()
        if self._sql_database is not None:
            self._sql_database.close()

    def add(
        self,
        *triples: Input,
        source: str | None = None,
        confidence: float | None = None,
        titles: Input | None = None,
        relation_titles: Input | None = None,
        type_titles: Input | None = None,
        types: Input | None = None,
        drop: Iterable[str] = (),
        min_count: int = 1,
        base: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> records.Imported:
        """Import triples, titles and types, as `kgstore import` does.

        Args:
            *triples: Files, rows, data frames or NetworkX graphs. A row is a subject, a relation,
                an object and an optional confidence.
            source: The name of one source for all the input, which replaces any of that name.
            confidence: The confidence of rows that have none. By default they are certain.
            titles: Entities and their readable titles.
            relation_titles: Relations and their titles.
            type_titles: Types and their titles.
            types: Pairs of an entity and a type.
            drop: Relations to skip.
            min_count: Relations with fewer facts than this are skipped.
            base: The IRI against which relative IRIs in RDF resolve.
            format: The file format, such as `csv`. It overrides the file's suffix.
            encoding: The encoding of text that is not UTF-8.
            columns: The header of the column for each role, such as `{"subject": "Drug"}`.
            sheet: The sheet to read from a workbook.
            header: Whether a table's first row is a header. By default it is inferred.

        Returns:
            The sources that were loaded, the changes to the facts, and how each table was read.

        Raises:
            InputError: If a file, row or argument is invalid.

        Example:
            >>> store.add([("Vienna", "lies on", "Danube", 0.9)], source="rivers").facts
            FactChanges(added=1, updated=0, removed=0)
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.load.add import add_facts

        details = {"titles": titles, "relation titles": relation_titles, "type titles": type_titles}
        read_options = _create_read_options(format, encoding, columns, sheet, header, base)
        details |= {"types": types}
        return add_facts(
            self._writable_graph,
            triples,
            details,
            source,
            confidence,
            drop,
            min_count,
            read_options,
        )

    def attach(
        self,
        url: str | Neo4jDriver,
        *,
        preset: str | None = None,
        database: str | None = None,
        source: str | None = None,
        labels: Iterable[str] = (),
        key: str | Iterable[str] | None = None,
        title: str | None = None,
        relation: str | None = None,
        weight: str | None = None,
        confidence: float | None = None,
        tenant: str | None = None,
        tenant_key: str | None = None,
        dry_run: bool = False,
        write_back: bool = False,
    ) -> records.Attached:
        """Read an existing Neo4j graph as a source, or load its changes.

        Args:
            url: The graph's server, as a URL or a `neo4j.Driver`.
            preset: The library that wrote the graph: `langchain`, `llamaindex`, `graphrag`,
                `graphiti` or `generic`. By default it is detected from the labels.
            database: The database on that server.
            source: The source's name. The default is the graph's address.
            labels: If given, only nodes with one of these labels are read.
            key: The property that identifies a node, or several to try in order.
            title: The property that holds a node's title.
            relation: The property that holds a relationship's relation, instead of its type.
            weight: The property that holds a relationship's confidence.
            confidence: The confidence of relationships with no weight. The default is 0.5.
            tenant: If given, only this tenant's nodes are read.
            tenant_key: The property that holds a node's tenant. The default is `group_id`.
            dry_run: Whether only to report what would be read.
            write_back: Whether to write three `kg_` properties to the graph's relationships.

        Returns:
            Counts of what was read, skipped and written back.

        Raises:
            InputError: If an argument is invalid.
            StorageError: If the server cannot be reached.

        Example:
            >>> store.attach("bolt://localhost:7687", preset="langchain")  # doctest: +SKIP
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.load.attach import attach_graph

        mapping = {
            "labels": _to_name_list(labels),
            "keys": _to_name_list(key or ()),
            "preset": preset,
            "title": title,
            "relation": relation,
            "weight": weight,
            "confidence": confidence,
            "tenant": tenant,
            "tenant_key": tenant_key,
        }
        overrides = {name: value for name, value in mapping.items() if value is not None}
        graph = self._graph if dry_run else self._writable_graph
        return attach_graph(
            graph, url, database, source, overrides, dry_run=dry_run, write_back=write_back
        )

    def detach(
        self, url: str | Neo4jDriver | None = None, *, drop_store: bool = False
    ) -> records.Detached:
        """Forget an attached graph, and remove the properties that were written back to it.

        Args:
            url: The graph's URL, driver or source name. By default, all attached graphs.
            drop_store: Whether also to delete this whole store from its Neo4j server.

        Returns:
            The deleted sources, and the changes to the facts.

        Raises:
            StorageError: If a server cannot be reached.

        Example:
            >>> store.detach("bolt://localhost:7687")  # doctest: +SKIP
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.load.detach import detach_graph

        return detach_graph(self._writable_graph, self._sql, url, drop_store=drop_store)

    def sample(
        self,
        *documents: Input | Mapping[str, str],
        model: Any,
        prompt: str | None = None,
        questions: Input | None = None,
        source: str | None = None,
        base_url: str | None = None,
        n: int = 5,
        temperature: float = 1,
        max_tokens: int = 4096,
        structured: bool = True,
        concurrency: int = 8,
        timeout: float = 600,
        retries: int = 5,
        budget: int | None = None,
        until_agree: int | None = None,
        passage_size: int = 2000,
        sync: bool = False,
        dry_run: bool = False,
        progress: Callable[[float], None] = lambda fraction: None,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> records.Sampled:
        """Ask LLMs for the facts in documents, or for answers to a prompt or questions.

        Replies that are already stored are not requested again.

        Args:
            *documents: Text or Markdown files, directories of them, JSON Lines with an id and a
                text, or dicts of texts by name.
            model: A model's name on the server, a `ChatModel`, or a function from a prompt to a
                reply. Give several as a list, or as a dict of functions by name.
            prompt: The prompt to send or, with documents or questions, the instruction.
            questions: Rows of a subject and a relation, whose objects are requested.
            source: The source that stores the replies to a prompt or questions.
            base_url: An OpenAI-compatible server. The default is `OPENAI_BASE_URL`, else OpenAI.
            n: The number of replies to each prompt from each model.
            temperature: The sampling temperature.
            max_tokens: The maximum number of tokens in one reply.
            structured: Whether to send a JSON schema that replies must follow.
            concurrency: The maximum number of concurrent requests.
            timeout: The seconds to wait for one reply.
            retries: How many times to retry a request that is rate-limited or times out.
            budget: The maximum number of tokens to spend.
            until_agree: Stop a prompt at this many replies if they all agree.
            passage_size: The maximum length of a document's passages, in characters.
            sync: Whether to forget the stored documents that no longer exist.
            dry_run: Whether only to estimate the requests and tokens.
            progress: Called with the fraction done, from any thread.
            format: The file format, such as `csv`. It overrides the file's suffix.
            encoding: The encoding of text that is not UTF-8.
            columns: The header of the column for each role, such as `{"subject": "Drug"}`.
            sheet: The sheet to read from a workbook.
            header: Whether a table's first row is a header. By default it is inferred.

        Returns:
            Counts of replies, requests and tokens, and the changes to the facts.

        Raises:
            InputError: If a document or argument is invalid.
            LlmError: If a model cannot be reached, or gives no usable reply.

        Example:
            >>> model = {"stub": lambda prompt: '[["Prague", "lies on", "Vltava"]]'}
            >>> store.sample({"guide": "Prague lies on the Vltava."}, model=model, n=2).replies
            2
        """
        with _IMPORT_LOCK:
            from kgstore.llm.chat import ChatModel
            from kgstore.workflows.load.sample import sample_models
            from kgstore.workflows.load.sampling.models import create_models
            from kgstore.workflows.load.sampling.request import SamplingRequest
            from kgstore.workflows.load.sampling.settings import SamplingSettings

        return sample_models(
            self._graph if dry_run else self._writable_graph,
            lambda: self._sql,
            SamplingRequest(
                documents,
                prompt,
                questions,
                source,
                _create_read_options(format, encoding, columns, sheet, header),
            ),
            create_models(
                model, partial(ChatModel, base_url=base_url, timeout=timeout, retries=retries)
            ),
            SamplingSettings(
                n,
                temperature,
                max_tokens,
                structured,
                concurrency,
                budget,
                until_agree,
                passage_size,
            ),
            sync=sync,
            dry_run=dry_run,
            progress=progress,
        )

    def replay(
        self,
        *replies: Input,
        source: str | None = None,
        fields: Mapping[str, str] | None = None,
        prompts: Input | None = None,
        model: str | None = None,
    ) -> records.Replayed:
        """Load recorded LLM replies, replacing those that their source had.

        Args:
            *replies: JSON Lines files or dicts. Each record has a `prompt`, or a `subject` and a
                `relation`; a `model`; and a `reply`, or a list of `samples`.
            source: The name of one source for all the input, which replaces any of that name.
            fields: The records' key for each field, such as `{"reply": "response"}`.
            prompts: Records with more fields, joined to the replies by `id`.
            model: The model of the records that name none.

        Returns:
            Counts of the replies by outcome, and the changes to the facts.

        Raises:
            InputError: If a file or record is invalid.

        Example:
            >>> record = {"subject": "Rome", "relation": "lies on", "samples": ["ANSWER: Tiber"]}
            >>> store.replay([record], source="recorded").replies
            1
        """
        with _IMPORT_LOCK:
            from kgstore.formats.documents.replies import ReplyReader
            from kgstore.workflows.load.replay import replay_replies

        return replay_replies(
            self._writable_graph, replies, source, ReplyReader(fields, prompts, model)
        )

    @overload
    def merge(
        self, keep: str, *others: str, relations: bool = False, source: str | None = None
    ) -> records.Merged: ...
    @overload
    def merge(
        self, *, suggest: Literal[True], relations: bool = False, top: int | None = 20
    ) -> list[records.Duplicate]: ...
    def merge(
        self,
        keep: str | None = None,
        *others: str,
        relations: bool = False,
        source: str | None = None,
        suggest: bool = False,
        top: int | None = 20,
    ) -> records.Merged | list[records.Duplicate]:
        """Make names aliases of one entity or relation, or list likely duplicates.

        Args:
            keep: The name to keep.
            *others: The names that become its aliases.
            relations: Whether the names are relations rather than entities.
            source: The source name by which to forget this merge.
            suggest: Whether to list likely duplicates instead, changing nothing.
            top: The maximum number of duplicates to list; `None` for all.

        Returns:
            The merge or, with `suggest`, the likeliest duplicates first.

        Raises:
            InputError: Unless exactly one of `keep` and `suggest` is given.
            UnknownNameError: If a name is not in the store.

        Example:
            >>> _ = store.add([("Wien", "lies on", "Danube")], source="atlas")
            >>> store.merge("Vienna", "Wien").others
            ['Wien']
        """
        if suggest == (keep is not None):
            raise InputError(
                f"give either the names to merge, or {format_parameter('suggest', True)}; "
                f"got {'both' if suggest else 'neither'}"
            )
        if keep is None:
            with _IMPORT_LOCK:
                from kgstore.workflows.load.merge import suggest_merges

            suggest_top = partial(suggest_merges, self._graph, relations=relations, top=top)
            return self._graph.retry_reads(suggest_top)
        with _IMPORT_LOCK:
            from kgstore.workflows.load.merge import merge_names

        return merge_names(self._writable_graph, keep, others, relations=relations, source=source)

    def schema(
        self,
        schema: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        suggest: bool = False,
    ) -> records.Declared:
        """Replace the schema, or return the stored one or a suggested one.

        Args:
            schema: A TOML file or the equivalent dict. Without it, nothing changes.
            suggest: Whether to return a schema inferred from the facts.

        Returns:
            The schema, as records and as TOML, and the changes to the facts.

        Raises:
            InputError: If the schema is invalid, or is given with `suggest`.

        Example:
            >>> store.schema().relations["currency"].single_valued
            True
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.load.schema import get_schema, set_schema

        if suggest and schema is not None:
            raise InputError(
                f"give either a schema, or {format_parameter('suggest', True)}; got both"
            )
        if suggest:
            with _IMPORT_LOCK:
                from kgstore.workflows.load.schema import suggest_schema

            return self._graph.retry_reads(partial(suggest_schema, self._graph))
        if schema is None:
            return self._graph.retry_reads(partial(get_schema, self._graph))
        return set_schema(self._writable_graph, schema)

    def label(
        self,
        *verdicts: Input,
        source: str | None = None,
        drawn: str | None = None,
        accept: bool = False,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> records.Labelled:
        """Load verdicts on triples, or the complete answers to questions.

        Args:
            *verdicts: Files or rows of a subject, a relation, an object and a verdict; or records
                of a `subject`, a `relation` and all its `objects`.
            source: The name of one source for all the input, which replaces any of that name.
            drawn: How the facts were selected: `random` or `by-hand`. `calibrate` does not train on
                those selected by hand.
            accept: Whether true triples also become facts.
            format: The file format, such as `csv`. It overrides the file's suffix.
            encoding: The encoding of text that is not UTF-8.
            columns: The header of the column for each role, such as `{"subject": "Drug"}`.
            sheet: The sheet to read from a workbook.
            header: Whether a table's first row is a header. By default it is inferred.

        Returns:
            Counts of the verdicts, and the changes to the facts.

        Raises:
            InputError: If a file, row or argument is invalid.

        Example:
            >>> store.label([("Austria", "capital", "Vienna", True)], source="checked").true
            1
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.believe.label import load_verdicts

        read_options = _create_read_options(format, encoding, columns, sheet, header)
        return load_verdicts(
            self._writable_graph, verdicts, source, drawn, accept=accept, read_options=read_options
        )

    def review(
        self,
        judge: VerdictCallback | None = None,
        *,
        count: int = 100,
        predictions: bool = False,
        output: str | os.PathLike[str] | None = None,
        seed: int | None = None,
    ) -> records.Reviewed:
        """Sample facts that are informative for `calibrate`, and collect verdicts on them.

        Args:
            judge: A function from an `UnderReview` record to `True`, `False`, `None` to skip it,
                `"undo"` or `"quit"`. Each verdict is stored immediately.
            count: The number of facts to sample.
            predictions: Whether to review `PREDICTED` edges instead, best first.
            output: A .csv or .tsv file to write, to fill in and pass to `label`.
            seed: The random seed.

        Returns:
            The sampled facts, and counts of the verdicts.

        Raises:
            InputError: If both `judge` and `output` are given.
            NotEnoughDataError: If there is nothing to review.

        Example:
            >>> len(store.review(count=3, output="review.csv", seed=0).drawn)
            3
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.believe.review import review_facts

        if judge is not None and output is not None:
            raise InputError(
                f"give a judge or an output, not both; got {format_parameter('output', output)}"
            )
        graph = self._graph if judge is None else self._writable_graph
        return review_facts(
            graph, judge, count=count, predictions=predictions, output=output, seed=seed
        )

    def audit(
        self,
        *,
        top: int | None = 20,
        from_certain: bool = False,
        minutes: float | None = None,
        seed: int = 0,
        progress: Callable[[float], None] = lambda fraction: None,
    ) -> records.Audited:
        """Check each fact against the rest of the graph, and store its `plausibility`.

        Args:
            top: The maximum number of likely errors to list; `None` for all.
            from_certain: Whether to check uncertain facts against the certain facts only.
            minutes: The approximate time budget, on two cores.
            seed: The random seed.
            progress: Called with the fraction done, from any thread.

        Returns:
            The likeliest errors, each with a reason.

        Raises:
            InputError: If an argument is out of range.
            NotEnoughDataError: If there are too few facts.

        Example:
            >>> len(store.audit(top=3, from_certain=True, minutes=0.01).suspects)
            3
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.believe.audit import audit_facts

        return audit_facts(
            self._writable_graph,
            top=top,
            from_certain=from_certain,
            minutes=minutes,
            seed=seed,
            progress=progress,
        )

    def forget(self, source: str | None = None, *, purge: bool = False) -> records.Forgotten:
        """Delete a source and all that was derived from it, in the graph and in the models.

        Args:
            source: The source's name, or the path of its file. Optional with `purge`.
            purge: Whether also to rewrite the embedded files, so that no deleted bytes remain.

        Returns:
            The changes to the facts, the calibrator, the models and the predictions.

        Raises:
            InputError: If neither `source` nor `purge` is given.
            UnknownNameError: If `source` matches no source, or several.

        Example:
            >>> _ = store.add([("Paris", "lies on", "Thames")], source="mistake")
            >>> store.forget("mistake").facts.removed
            1
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.load.forget import forget_source

        return forget_source(self._writable_graph, self._sql, source, purge=purge)

    def calibrate(
        self,
        *,
        method: str | None = None,
        closed_world: bool = False,
        extend: bool = False,
        plot: str | os.PathLike[str] | None = None,
        reset: bool = False,
    ) -> records.Calibrated:
        """Learn from the verdicts each fact's probability of being true, `p_true`.

        Args:
            method: `isotonic`, `platt`, `beta` or `context`. The default is the best in
                cross-validation.
            closed_world: Whether to treat the certain objects of a subject and relation as
                complete, and other objects as false.
            extend: Whether also to calibrate LLMs and sources that have no verdicts.
            plot: A .png, .svg or .pdf file for the reliability and yield curves.
            reset: Whether to remove the calibrator instead.

        Returns:
            Each curve's cross-validated quality, and the changes to the facts.

        Raises:
            InputError: If `method` or the format of `plot` is unknown.
            NotEnoughDataError: If there are too few verdicts.

        Example:
            >>> curve = store.calibrate(method="platt").curves[0]
            >>> curve.after.brier < curve.before.brier
            True
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.believe import calibrate

        if reset:
            return calibrate.reset_calibration(self._writable_graph)
        return calibrate.calibrate_probabilities(
            self._writable_graph, method, closed_world=closed_world, extend=extend, plot=plot
        )

    @_retry_reads
    def distribution(self, prompt: str, relation: str | None = None) -> records.Distribution:
        """Return the distribution of the graphs that were sampled for one prompt.

        Args:
            prompt: A prompt's text or id, a document of one passage, or a question's subject.
            relation: The question's relation.

        Returns:
            The distinct graphs, their marginals and their entropy.

        Raises:
            UnknownNameError: If no stored prompt matches.

        Example:
            >>> store.distribution("Hungary", "borders").marginals[0].relation
            'borders'
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.believe.distribution import describe_distribution

        return describe_distribution(
            self._graph, prompt if relation is None else (prompt, relation)
        )

    @_return_rows
    @_retry_reads
    def complete(
        self,
        subject: str,
        relation: str | None = None,
        *,
        reverse: bool = False,
        top: int | None = None,
        prompt: str | tuple[str, str] | None = None,
    ) -> list[records.Completion]:
        """List the stored facts that start with a subject and relation.

        Args:
            subject: The name or title of an entity.
            relation: The name or title of a relation. By default, all relations.
            reverse: Whether to treat `subject` as the object, and list subjects.
            top: The maximum number of facts; `None` for all.
            prompt: If given, only the samples of this prompt are used. It is a text, an id, or a
                question's subject and relation.

        Returns:
            The facts, most probable first.

        Raises:
            UnknownNameError: If a name matches nothing, or is ambiguous.

        Example:
            >>> [(fact.object, fact.probability) for fact in store.complete("Hungary", "capital")]
            [('Budapest', 1.0)]
        """
        if prompt is None:
            return complete_prefix(self._graph, subject, relation, reverse=reverse, top=top)
        return complete_from_prompt(
            self._graph, prompt, subject, relation, reverse=reverse, top=top
        )

    @_return_rows
    @_retry_reads
    def find(self, text: str, *, top: int | None = 20) -> list[records.Entity]:
        """List the entities whose name or title contains a text.

        Args:
            text: The text to search for.
            top: The maximum number of entities; `None` for all.

        Returns:
            The entities, closest match first.

        Raises:
            InputError: If `top` is less than 1.

        Example:
            >>> store.find("budap")[0].name
            'Budapest'
        """
        return find_entities(self._graph, text, top)

    @_return_rows
    def cypher(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        write: bool = False,
        timeout: float = 300,
    ) -> list[dict[str, Any]]:
        """Run one Cypher statement.

        Args:
            query: The statement.
            parameters: The values of its `$name` parameters.
            write: Whether it may modify the database.
            timeout: The seconds that it may run.

        Returns:
            One dict for each row.

        Raises:
            QueryError: If it fails, times out, or writes without `write`.

        Example:
            >>> store.cypher("MATCH (e:KgEntity {name: $x}) RETURN e.name AS x", {"x": "Austria"})
            [{'x': 'Austria'}]
        """
        graph = self._writable_graph if write else self._graph
        return run_cypher(graph, query, parameters or {}, write=write, timeout=timeout)

    @_return_rows
    def ask(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        prompt: str | tuple[str, str] | None = None,
        why: int = 0,
        estimate: bool = False,
        seed: int = 0,
        timeout: float = 300,
    ) -> list[dict[str, Any]]:
        """Give each distinct answer to a Cypher query the probability that it holds.

        Args:
            query: A query, written as if the facts were certain.
            parameters: The values of its `$name` parameters.
            prompt: If given, only the samples of this prompt are used. It is a text, an id, or a
                question's subject and relation.
            why: The number of `proofs` to add to each answer, and of `decisive` facts, whose
                verdict would change it most.
            estimate: Whether to sample possible worlds even if an exact result is feasible.
            seed: The random seed of estimates.
            timeout: The seconds that it may run.

        Returns:
            One dict for each answer, with the returned columns and `probability`.

        Raises:
            QueryError: If the query is invalid or unsupported, or times out.

        Example:
            >>> pattern = "(:KgEntity {name: 'Hungary'})-[:FACT {relation: 'capital'}]->(c)"
            >>> [answer] = store.ask(f"MATCH {pattern} RETURN c.name AS city")
            >>> answer["city"], answer["probability"]
            ('Budapest', 1.0)
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.query.ask import answer_query

        return answer_query(
            self._graph,
            query,
            parameters or {},
            prompt=prompt,
            why=why,
            estimate=estimate,
            seed=seed,
            timeout=timeout,
        )

    def train(
        self,
        valid: Input | None = None,
        *,
        embedding: str | None = None,
        minutes: float | None = None,
        dim: int | None = None,
        epochs: int | None = None,
        seed: int = 0,
        missing_rate: float | None = None,
        closed_world: bool = False,
        shots: float | None = None,
        vectors: str | os.PathLike[str] | None = None,
        name: str | None = None,
        activate: bool = True,
        if_better: bool = False,
        fresh: bool = False,
        if_stale: bool = False,
        progress: Callable[[float], None] = lambda fraction: None,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> records.Model:
        """Fit embeddings, rules and a ranker, and store them as a new model.

        Args:
            valid: Validation facts that are not in the store. By default, stored facts are held
                out.
            embedding: `complex` (the default), `distmult`, `transe`, `transe-l1`, `rotate` or
                `rotate-l1`.
            minutes: The approximate time budget, on two cores.
            dim: The number of dimensions of each vector.
            epochs: The number of passes over the facts.
            seed: The random seed.
            missing_rate: The number of true facts that the graph lacks, per stored fact. The
                default is the validation fraction.
            closed_world: Whether to learn types with untyped entities as negative examples.
            shots: Learn types from this many entities of each type or, if below 1, from that
                fraction.
            vectors: An .npz file of pretrained vectors. It requires `valid`.
            name: The model's name. The default is `v` and its version.
            activate: Whether the new model becomes the active one.
            if_better: Whether to activate it only if its validation MRR is higher.
            fresh: Whether to train from scratch even if a warm start is possible.
            if_stale: Whether to do nothing if the active model is up to date.
            progress: Called with the fraction done, from any thread.
            format: The file format, such as `csv`. It overrides the file's suffix.
            encoding: The encoding of text that is not UTF-8.
            columns: The header of the column for each role, such as `{"subject": "Drug"}`.
            sheet: The sheet to read from a workbook.
            header: Whether a table's first row is a header. By default it is inferred.

        Returns:
            The new model, or the active one with `skipped` set.

        Raises:
            InputError: If a file or argument is invalid.
            NotEnoughDataError: If the store has no facts.

        Example:
            >>> model = store.train(dim=16, minutes=0.01, name="small", activate=False)
            >>> model.name, model.dim
            ('small', 16)
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.train import train_model
            from kgstore.workflows.predict.training_settings import TrainingSettings

        return train_model(
            self._writable_graph,
            self._sql,
            TrainingSettings(
                embedding, minutes, dim, epochs, seed, missing_rate, closed_world, shots
            ),
            valid=valid,
            read_options=_create_read_options(format, encoding, columns, sheet, header),
            vectors=vectors,
            name=name,
            activate=activate,
            if_better=if_better,
            fresh=fresh,
            if_stale=if_stale,
            progress=progress,
        )

    @_return_rows
    def models(
        self,
        *,
        activate: str | None = None,
        delete: str | None = None,
        export: str | os.PathLike[str] | None = None,
    ) -> list[records.Model]:
        """List the models, after activating, deleting or exporting one.

        Args:
            activate: The name or version of the model to activate.
            delete: The name or version of the model to delete.
            export: An .npz file for the active model's vectors.

        Returns:
            The stored models.

        Raises:
            InputError: If `delete` is the active model, and there are others.
            UnknownNameError: If no model has that name or version.

        Example:
            >>> [model.name for model in store.models() if model.active]
            ['v1']
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.models import manage_models

        if activate is None and delete is None:
            return self._graph.retry_reads(
                partial(manage_models, self._graph, self._sql, None, None, export)
            )
        return manage_models(self._writable_graph, self._sql, activate, delete, export)

    @_return_rows
    @_retry_reads
    def predict(
        self,
        subject: str,
        relation: str,
        *,
        reverse: bool = False,
        top: int = 10,
        type: str | None = None,
    ) -> list[records.Prediction]:
        """Rank the missing objects of a subject and relation.

        Args:
            subject: The name or title of an entity.
            relation: The name or title of a relation.
            reverse: Whether to treat `subject` as the object, and list subjects.
            top: The maximum number of predictions.
            type: If given, only entities of this type are predicted.

        Returns:
            Triples that are not stored, most probable first.

        Raises:
            NotEnoughDataError: If there is no trained model.
            UnknownNameError: If a name matches nothing, or is ambiguous.

        Example:
            >>> store.predict("Portugal", "currency")[0].object
            'euro'
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.predict import predict_links

        return predict_links(self._models, subject, relation, reverse=reverse, top=top, type_=type)

    @_return_rows
    def score(
        self,
        triples: Input,
        *,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> list[records.Scored]:
        """Give the probability of triples, stored or not.

        Args:
            triples: A file or rows of triples.
            format: The file format, such as `csv`. It overrides the file's suffix.
            encoding: The encoding of text that is not UTF-8.
            columns: The header of the column for each role, such as `{"subject": "Drug"}`.
            sheet: The sheet to read from a workbook.
            header: Whether a table's first row is a header. By default it is inferred.

        Returns:
            One row for each distinct triple.

        Raises:
            InputError: If a file or row is invalid.
            NotEnoughDataError: If there is no trained model.

        Example:
            >>> store.score([("Portugal", "currency", "euro")])[0].basis
            'predicted'
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.score import score_input

        return score_input(
            self._models, triples, _create_read_options(format, encoding, columns, sheet, header)
        )

    @_return_rows
    def infer(
        self,
        *,
        top: int = 100,
        relation: str | None = None,
        per_subject: bool = False,
        output: str | os.PathLike[str] | None = None,
        progress: Callable[[float], None] = lambda fraction: None,
    ) -> list[records.Inferred]:
        """Find the most probable missing facts, and replace the `PREDICTED` edges with them.

        Args:
            top: The maximum number of predictions.
            relation: If given, only this relation is predicted and replaced.
            per_subject: Whether `top` applies to each subject separately.
            output: A table to write instead of changing the graph.
            progress: Called with the fraction done, from any thread.

        Returns:
            The predictions, most probable first, each with a reason.

        Raises:
            NotEnoughDataError: If there is no trained model.
            UnknownNameError: If `relation` is not in the store.

        Example:
            >>> [fact.relation for fact in store.infer(top=2, relation="currency")]
            ['currency', 'currency']
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.infer import infer_facts

        if output is None:
            self._require_writable()
        return infer_facts(
            self._models,
            top=top,
            relation=relation,
            per_subject=per_subject,
            output=output,
            progress=progress,
        )

    @_return_rows
    def rules(
        self,
        relation: str | None = None,
        *,
        types: bool = False,
        top: int = 20,
        constants: bool = True,
        add: str | None = None,
        ban: str | None = None,
    ) -> list[records.Rule]:
        """List the most confident rules, or add or ban one.

        Args:
            relation: If given, only rules that conclude this relation or type are listed.
            types: Whether to list only the rules that conclude a type.
            top: The maximum number of learned rules.
            constants: Whether to include rules that name an entity.
            add: A rule that later models must use.
            ban: A rule that later models must not use.

        Returns:
            The rules, counted in the current graph, most confident first; or the one that was added
            or banned.

        Raises:
            InputError: If a rule is malformed, or both `add` and `ban` are given.
            NotEnoughDataError: If there is no trained model and no added rule to list.

        Example:
            >>> store.rules("currency", top=1)[0].relation
            'currency'
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.rules import list_rules, override_rule

        if add is not None or ban is not None:
            self._require_writable()
            return override_rule(self._models, add, ban)
        return self._graph.retry_reads(
            partial(list_rules, self._models, relation, of_type=types, top=top, constants=constants)
        )

    @_return_rows
    @_retry_reads
    def classify(
        self,
        entity: str | None = None,
        *,
        top: int = 3,
        closed_world: bool = False,
        shots: float | None = None,
    ) -> list[records.Classified]:
        """Give the most probable types of entities.

        Args:
            entity: The entity to classify. By default, all that have no type.
            top: The maximum number of types for each entity.
            closed_world: Whether to learn types with untyped entities as negative examples.
            shots: Learn types from this many entities of each type or, if below 1, from that
                fraction.

        Returns:
            Each entity's types, most probable first, with a reason.

        Raises:
            NotEnoughDataError: If too few entities have types, or `entity` is in no fact.
            UnknownNameError: If `entity` is not in the store.

        Example:
            >>> users = store.complete("euro", "currency", reverse=True)
            >>> types = {fact.subject: "euro user" for fact in users if fact.basis == "certain"}
            >>> _ = store.add(types=types, source="eurozone")
            >>> store.classify("Portugal", closed_world=True)[0].type
            'euro user'
        """
        with _IMPORT_LOCK:
            from kgstore.learning.classification.classifier import TypeSettings
            from kgstore.workflows.predict.classify import classify_entities

        return classify_entities(
            self._models, entity, top=top, settings=TypeSettings(closed_world, shots)
        )

    @_retry_reads
    def explain(self, subject: str, relation: str, object: str) -> records.Explanation:
        """Return the evidence for a triple, stored or not.

        Args:
            subject: The name or title of an entity.
            relation: The name or title of a relation.
            object: The name or title of an entity.

        Returns:
            Its probability, and the sources, replies and rules that support it.

        Raises:
            UnknownNameError: If a name matches nothing, or is ambiguous.

        Example:
            >>> store.explain("Hungary", "capital", "Budapest").sources
            ['demo-facts']
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.query.explain import explain_triple

        return explain_triple(self._models, subject, relation, object)

    @overload
    def evaluate(
        self,
        test: Input | None = None,
        *,
        known: Input = (),
        raw: bool = False,
        side: str = "both",
        ties: str = "mean",
        component: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> records.Evaluation: ...
    @overload
    def evaluate(
        self,
        *,
        classes: Input,
        shots: float | None = None,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> records.ClassEvaluation: ...
    def evaluate(
        self,
        test: Input | None = None,
        *,
        known: Input = (),
        raw: bool = False,
        side: str = "both",
        ties: str = "mean",
        component: str | None = None,
        classes: Input | None = None,
        shots: float | None = None,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
    ) -> records.Evaluation | records.ClassEvaluation:
        """Measure the active model's ranking of facts, or the classification of entities.

        Args:
            test: The facts to rank. By default, those that training held out.
            known: More true facts to filter out of the rankings.
            raw: Whether to leave other true answers in the rankings.
            side: `head` to rank subjects, `tail` to rank objects, or `both`.
            ties: The rank of an answer among equal scores: `mean`, `best` or `worst`.
            component: `fused`, `embeddings` or `rules`. By default, all three.
            classes: Entity types or scene graphs, on which to measure `classify` instead.
            shots: Learn types from this many entities of each type or, if below 1, from that
                fraction. It requires `classes`.
            format: The file format, such as `csv`. It overrides the file's suffix.
            encoding: The encoding of text that is not UTF-8.
            columns: The header of the column for each role, such as `{"subject": "Drug"}`.
            sheet: The sheet to read from a workbook.
            header: Whether a table's first row is a header. By default it is inferred.

        Returns:
            An `Evaluation` or, with `classes`, a `ClassEvaluation`.

        Raises:
            InputError: If a file or argument is invalid, or both `test` and `classes` are given.
            NotEnoughDataError: If there is no trained model, or nothing to evaluate on.

        Example:
            >>> store.evaluate([("Portugal", "currency", "euro")], side="tail").hits_at_10
            1.0
        """
        read_options = _create_read_options(format, encoding, columns, sheet, header)
        if classes is not None and test is None:
            with _IMPORT_LOCK:
                from kgstore.learning.classification.classifier import TypeSettings
                from kgstore.workflows.predict.evaluate_classes import evaluate_classes

            return evaluate_classes(self._models, classes, TypeSettings(shots=shots), read_options)
        if classes is not None or shots is not None:
            raise InputError(
                f"give facts to evaluate on, or {format_parameter('classes')}; "
                f"{format_parameter('shots')} requires {format_parameter('classes')}; "
                f"got {'both' if classes is not None else format_parameter('shots', shots)}"
            )
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.evaluate import evaluate_model

        return evaluate_model(
            self._models,
            test,
            [known],
            raw=raw,
            side=side,
            ties=ties,
            component=component,
            read_options=read_options,
        )

    @_retry_reads
    def status(self) -> records.Status:
        """Report what the store holds, and what is stale.

        Returns:
            Counts, and the state of the calibrator, the audit and the active model.

        Raises:
            StoreVersionError: If the store's format is not this version's.

        Example:
            >>> store.status().model.name
            'v1'
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.status import get_status

        return get_status(self._graph, self._sql)

    @_return_rows
    @_retry_reads
    def sources(self) -> list[records.Source]:
        """List the sources of the evidence.

        Returns:
            The sources; none if the store has not been created.

        Raises:
            StoreVersionError: If the store's format is not this version's.

        Example:
            >>> [source.kind for source in store.sources() if source.name == "demo-facts"]
            ['facts']
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.sources import list_sources

        return list_sources(self._graph)

    def refresh(self) -> records.FactChanges:
        """Derive every entity and fact from the evidence again, undoing manual edits.

        Returns:
            The changes to the facts.

        Raises:
            LockTimeoutError: If another process holds the lock for too long.

        Example:
            >>> store.refresh()
            FactChanges(added=0, updated=0, removed=0)
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.refresh import refresh_store

        return refresh_store(self._writable_graph)

    def migrate(self) -> records.Migrated:
        """Create the store, or upgrade it to this version's format.

        Returns:
            Each database's format before and after.

        Raises:
            StoreVersionError: If a newer version of kgstore wrote the store.

        Example:
            >>> migrated = store.migrate()
            >>> migrated.graph == migrated.graph_before
            True
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.migrate import migrate_store

        return migrate_store(self._writable_graph, self._sql)

    def demo(self) -> records.Demo:
        """Load the packaged example, and run the main workflows on it.

        Returns:
            The result of each step.

        Raises:
            InputError: If the store holds other data.

        Example:
            >>> from kgstore import Store
            >>> store = Store("demo")
            >>> store.demo().predictions[0].object
            'euro'
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.demo import run_demo

        return run_demo(self._writable_graph, self._sql, self._models)

    @_retry_reads
    def export(
        self,
        file: str | os.PathLike[str],
        *,
        format: str | None = None,
        database: str | None = None,
        min_probability: float | None = None,
        precision: float | None = None,
        evidence: bool = False,
    ) -> records.Exported:
        """Write the facts that may be true to a table, RDF, GraphML or Neo4j.

        Args:
            file: A path, `-` for standard output, or a Neo4j URL.
            format: The file format, such as `csv`. It overrides the file's suffix.
            database: The database on the Neo4j server.
            min_probability: Facts with a lower probability are omitted.
            precision: Write as many facts as the verdicts show to have this precision.
            evidence: Whether to add each fact's sources and passages.

        Returns:
            Counts of the facts written and omitted.

        Raises:
            InputError: If an argument is invalid, or both `min_probability` and `precision` are
                given.
            NotEnoughDataError: If the verdicts cannot guarantee `precision`.

        Example:
            >>> store.export("trusted.csv", min_probability=0.9).threshold
            0.9
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.export import export_graph

        return export_graph(
            self._graph,
            file,
            format=format,
            database=database,
            min_probability=min_probability,
            precision=precision,
            evidence=evidence,
        )

    @_retry_reads
    def backup(self, file: str | os.PathLike[str]) -> records.BackedUp:
        """Save the evidence, the calibrator, the predictions and the models in one file.

        Args:
            file: The file to write.

        Returns:
            Counts of the saved sources and models.

        Raises:
            InputError: If `file` exists and is not a backup.

        Example:
            >>> store.backup("store.zip").sources == len(store.sources())
            True
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.backup import write_backup

        return write_backup(self._graph, self._sql, file, may_write=not self.read_only)

    def restore(self, file: str | os.PathLike[str], *, replace: bool = False) -> records.BackedUp:
        """Load a backup, from either kind of engine.

        Args:
            file: A file that `backup` wrote.
            replace: Whether to delete what the store holds. Otherwise it must be empty.

        Returns:
            Counts of the restored sources and models.

        Raises:
            InputError: If the backup is damaged, or the store is not empty.
            StoreVersionError: If the backup has a newer format.

        Example:
            >>> saved = store.backup("store.zip")
            >>> store.restore("store.zip", replace=True) == saved
            True
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.restore import restore_backup

        return restore_backup(self._writable_graph, self._sql, file, replace=replace)

    @_retry_reads
    def draw(
        self,
        *names: str,
        query: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        output: str | os.PathLike[str] = "graph.html",
        depth: int = 1,
        top: int = 80,
    ) -> records.Drawn:
        """Draw part of the graph as a self-contained HTML page.

        Args:
            *names: An entity, to draw its neighbourhood; or a subject, a relation and an object, to
                draw their explanation.
            query: A Cypher query whose entities are drawn instead.
            parameters: The values of the query's `$name` parameters.
            output: The HTML file to write.
            depth: The maximum number of hops from the entity.
            top: The maximum number of edges, up to 500.

        Returns:
            Counts of the edges drawn and omitted.

        Raises:
            InputError: Unless there is one name, three names or a `query`.
            UnknownNameError: If a name matches nothing, or is ambiguous.

        Example:
            >>> store.draw("Hungary", output="hungary.html", top=5).edges
            5
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.query.draw import GraphPageWriter

        if len(names) not in ((1, 3) if query is None else (0,)):
            raise InputError(
                "give an entity, or a subject, a relation and an object, or "
                f"{format_parameter('query')}; got {len(names)} names, {list(names)}"
            )
        writer = GraphPageWriter(self._graph, output, top)
        if query is not None:
            return writer.draw_query_result(query, self.cypher(query, parameters))
        if len(names) == 3:
            return writer.draw_explanation(self.explain(*names))
        return writer.draw_neighborhood(names[0], depth)

    @_retry_reads
    def warm_up(self) -> None:
        """Connect, and load the active model and its compiled code, so that no request waits.

        Raises:
            StorageError: If a database cannot be reached.

        Example:
            >>> store.warm_up()
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.predict.warm_up import warm_up_model

        warm_up_model(self._models)

    @_retry_reads
    def to_networkx(self) -> networkx.MultiDiGraph[str]:
        """Return the facts that may be true as a NetworkX graph.

        Returns:
            A graph with a node for each entity, and edges that are keyed by relation and have the
            fact's properties.

        Raises:
            StorageError: If the graph database cannot be read.

        Example:
            >>> store.to_networkx()["Hungary"]["Budapest"]["capital"]["probability"]
            1.0
        """
        with _IMPORT_LOCK:
            from kgstore.workflows.admin.export import to_networkx

        return to_networkx(self._graph)

    def _recover_pending_writes(self, graph: Graph) -> None:
        with _IMPORT_LOCK:
            from kgstore.scrubbing.deletion import recover_pending_writes

        recover_pending_writes(graph, lambda: self._sql)

    def _require_writable(self) -> None:
        if self.read_only:
            raise InputError("this store was opened read-only, with read_only=True")

    @property
    def _writable_graph(self) -> Graph:
        self._require_writable()
        return self._graph

    @property
    def _sql(self) -> SqlDatabase:
        if self._sql_database is None:
            with _IMPORT_LOCK:
                from kgstore.storage.sql.database import SqlDatabase

            with self._initialization_lock:
                if self._sql_database is None:
                    locations = self._locations
                    self._sql_database = SqlDatabase(locations.sql, locations.lock_timeout)
        return self._sql_database

    @property
    def _models(self) -> ModelCache:
        if self._model_cache is None:
            with _IMPORT_LOCK:
                from kgstore.serving.model_cache import ModelCache

            sql = self._sql
            with self._initialization_lock:
                if self._model_cache is None:
                    self._model_cache = ModelCache(self._graph, sql)
        return self._model_cache


def _to_name_list(names: str | Iterable[str]) -> list[str] | None:
    """Return one name or several as a list, or None if there are none."""
    return [names] if isinstance(names, str) else list(names) or None
