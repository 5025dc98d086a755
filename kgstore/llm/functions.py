"""Python callables as language models, and the attribution of stored replies to them."""

import hashlib
import json
import threading
from collections.abc import Callable, Container, Iterable
from typing import Any, override

from kgstore.errors import InputError
from kgstore.evidence.source_records import Sample
from kgstore.llm.callable_state import (
    FINGERPRINT_KEYS,
    CallableIdentity,
    Fingerprint,
    has_bound_data,
)
from kgstore.llm.models import Decoding, Generation, LanguageModel, RequestFailedError, Usage
from kgstore.llm.prompts import Request, estimate_token_count
from kgstore.resolution.names import sanitize_text

_LAMBDA_PREFIX = "lambda "
_DIGEST_LENGTH = 8


class FunctionModel(LanguageModel):
    """A named callable that takes the prompt, and returns a reply's text or its triples."""

    def __init__(self, name: str, generate: Callable[[str], Any]) -> None:
        self.name, self._generate = name, generate

    @override
    def ask(
        self,
        request: Request,
        count: int,
        decoding: Decoding,
        stop: threading.Event,
        charge_failure: Callable[[Usage], None],
    ) -> Generation:
        try:
            reply = self._generate(request.full_text)
            text = reply if isinstance(reply, str) else json.dumps(reply, default=list)
        except Exception as error:
            raise RequestFailedError(
                f"{self.name} raised {type(error).__name__}: {error}"
            ) from error
        usage = Usage(
            estimate_token_count(request.full_text), estimate_token_count(sanitize_text(text))
        )
        return Generation([(text, None)], {}, usage)


class UnnamedFunctionModel(FunctionModel):
    """A callable that the user did not name. Its replies are identified by its fingerprint."""

    def __init__(self, generate: Callable[[str], Any]) -> None:
        super().__init__(_get_default_name(generate), generate)
        self._identity = CallableIdentity.from_callable(generate)
        self.fingerprint = self._identity.fingerprint
        self._reuses_unfingerprinted_replies = False

    @override
    def ask(self, *arguments: Any, **keywords: Any) -> Generation:
        generation = super().ask(*arguments, **keywords)
        return generation._replace(
            sent_settings={"function": FINGERPRINT_KEYS.encode(self.fingerprint)}
        )

    @override
    def is_author_of(self, sample: Sample) -> bool:
        if fingerprint := _get_fingerprint(sample):
            return fingerprint.digest == self.fingerprint.digest
        return self._reuses_unfingerprinted_replies and sample.llm == self.name

    @override
    def finish_run(self) -> None:
        self._identity.record_side_effects(self._generate)

    def choose_name(self, stored_samples: Iterable[Sample], taken_names: Container[str]) -> None:
        """Add the digest to the name if another callable has that name.

        Raises:
            InputError: If it cannot be known whether this callable wrote replies under its name.
        """
        authors = {(str(sample.llm), _get_fingerprint(sample)) for sample in stored_samples}
        fingerprints = {fingerprint for name, fingerprint in authors if name == self.name}
        matching_names = sorted(
            name
            for name, fingerprint in authors
            if fingerprint and fingerprint.digest == self.fingerprint.digest
        )
        other_fingerprints = {
            other for other in fingerprints if other and other.digest != self.fingerprint.digest
        }
        # Replies of 0.3.0, and of a function that the user named, have no fingerprint.
        self._reuses_unfingerprinted_replies = not (
            other_fingerprints or has_bound_data(self._generate)
        )
        if not matching_names and self.name not in taken_names:
            is_ambiguous = None in fingerprints and not self._reuses_unfingerprinted_replies
            if is_ambiguous or not all(map(self._is_distinct_from, other_fingerprints)):
                raise _build_ambiguity_error(self.name, self.name)
            self._reject_ambiguous_lambdas(authors)
        if other_fingerprints or self.name in taken_names:
            self.name = f"{self.name} {self.fingerprint.digest[:_DIGEST_LENGTH]}"
            self._reuses_unfingerprinted_replies = False

    def _is_distinct_from(self, other: Fingerprint) -> bool:
        """Return whether neither opaque state nor the Python version can explain the difference."""
        return (
            other.is_exact and self.fingerprint.is_exact and other.python == self.fingerprint.python
        )

    def _reject_ambiguous_lambdas(self, authors: set[tuple[str, Fingerprint | None]]) -> None:
        """Raise `InputError` if a stored lambda could be this one under another name.

        A lambda's name is a hash of its bytecode, which differs between Python versions.
        """
        names = {
            name
            for name, fingerprint in authors
            if name.startswith(_LAMBDA_PREFIX)
            and (fingerprint is None or fingerprint.python != self.fingerprint.python)
        }
        if self.name.startswith(_LAMBDA_PREFIX) and names and self.name not in names:
            raise _build_ambiguity_error(self.name, min(names))


def _build_ambiguity_error(name: str, stored_name: str) -> InputError:
    return InputError(
        f"cannot tell whether the callable {name!r} wrote the stored replies of {stored_name!r}; "
        f"pass model={{{stored_name!r}: function}} to reuse them, or "
        "model={'another name': function} to sample it as another model"
    )


def _get_fingerprint(sample: Sample) -> Fingerprint | None:
    fields = json.loads(sample.settings or "{}").get("function")
    return FINGERPRINT_KEYS.decode(fields) if fields else None


def _get_default_name(function: Any) -> str:
    """Return `__name__`, or for a lambda a name made from a hash of its code."""
    name: str = getattr(function, "__name__", type(function).__name__)
    if name != "<lambda>":
        return name
    code = function.__code__
    constants = [constant for constant in code.co_consts if not hasattr(constant, "co_code")]
    body = code.co_code, code.co_names, constants
    return _LAMBDA_PREFIX + hashlib.sha256(repr(body).encode()).hexdigest()[:_DIGEST_LENGTH]
