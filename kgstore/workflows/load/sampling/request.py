"""The inputs of `sample`: documents, questions or a prompt."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kgstore.errors import InputError
from kgstore.formats.documents.replies import MAX_TEXT_LENGTH
from kgstore.formats.documents.text import read_documents
from kgstore.formats.inputs import Input, ReadOptions, normalize_inputs
from kgstore.formats.readers import check_read_options
from kgstore.formats.tables.facts import read_pairs
from kgstore.formats.tables.layouts import QUESTIONS
from kgstore.formats.tables.table import Table
from kgstore.materialization.source_names import format_origin
from kgstore.parameters import format_parameter
from kgstore.resolution.names import clean_name, sanitize_text
from kgstore.workflows.load.sampling.moved_inputs import (
    Question,
)

_DEFAULT_READ_OPTIONS = ReadOptions()


class SamplingRequest:
    """The inputs of `sample`, read and validated before any request is sent or anything written.

    Attributes:
        prompt: The instruction, or the whole prompt if there is no other input.
        source: The source name that the user gave.
        collections: The documents of each directory, file or in-memory input.
        documents: The distinct documents of all collections.
        skipped_paths: The files in directories that are not documents.
        question_tables: Each input of questions, with its distinct (subject, relation) pairs.
    """

    def __init__(
        self,
        documents: Iterable[Input | Mapping[str, str]],
        prompt: str | None,
        questions: Input | None,
        source: str | None,
        options: ReadOptions = _DEFAULT_READ_OPTIONS,
    ) -> None:
        check_read_options(options, QUESTIONS)
        document_inputs = normalize_inputs(map(_convert_to_records, documents))
        question_inputs = normalize_inputs([questions])
        self.prompt = sanitize_text(prompt or "").strip() or None
        self.source = None if source is None else clean_name(source, "source's name")
        self.collections = [read_documents(input_, options.encoding) for input_ in document_inputs]
        self.question_tables = [
            (input_, list(dict.fromkeys(read_pairs(Table(input_, QUESTIONS, options)))))
            for input_ in question_inputs
        ]
        self.documents = list(
            dict.fromkeys(
                document for collection in self.collections for document in collection.documents
            )
        )
        self.skipped_paths = [
            path for collection in self.collections for path in collection.skipped_paths
        ]
        if self.prompt and len(self.prompt) > MAX_TEXT_LENGTH:
            raise InputError(
                f"{format_parameter('prompt')} has {len(self.prompt):,} characters, "
                f"which is over the limit of {MAX_TEXT_LENGTH:,}"
            )
        if document_inputs and (question_inputs or source):
            parameter = (
                format_parameter("source", source) if source else format_parameter("questions")
            )
            raise InputError(
                f"{parameter} cannot be used with documents, which are separate sources"
            )
        if not (document_inputs or question_inputs or self.prompt):
            raise InputError(
                f"there is nothing to ask; give documents, {format_parameter('prompt')} "
                f"or {format_parameter('questions')}"
            )
        for input_, collection in zip(document_inputs, self.collections, strict=True):
            if not collection.documents:
                raise InputError(
                    f"{_describe_input(input_)} has no documents; "
                    "in a directory, only .txt and .md files are read"
                )
        for input_, pairs in self.question_tables:
            if not pairs:
                raise InputError(f"{_describe_input(input_)} has no questions")

    def list_question_files(self) -> list[tuple[str, set[Question]]]:
        """Return the origin and the questions of each file that is a source by itself."""
        return [
            (origin, set(questions))
            for input_, questions in self.question_tables
            if not self.source and (origin := format_origin([input_]))
        ]


def _convert_to_records(documents: Input | Mapping[str, str]) -> Input:
    """Convert a dict of texts by name to records, and return any other input unchanged."""
    if isinstance(documents, Mapping):
        return [{"id": name, "text": text} for name, text in documents.items()]
    return documents


def _describe_input(input_: Path | list[Any]) -> str:
    return str(input_) if isinstance(input_, Path) else "the input list"
