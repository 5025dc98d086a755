"""A fingerprint of a Python callable: its code, and the data that it can reach."""

import dis
import gc
import hashlib
import logging
import os
import re
import sys
import weakref
from collections import deque
from collections.abc import Buffer, Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from kgstore.stored_keys import StoredKeys

type _Path = tuple[str, ...]
type _Children = Iterable[tuple[object, object]]

_DIGEST_LENGTH = 16
_MAX_DEPTH = 10
_MAX_VALUE_COUNT = 20_000
_SCALARS = (str, bytes, int, float, complex, type(None), range, Enum, re.Pattern, PurePath)
_PACKAGE_DIRECTORY = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
# Credentials are rotated without changing the model, and must not enter a stored digest.
_CREDENTIAL_NAME = re.compile(
    r"""[\w-]*(?: api[_-]?key | secret(?![a-z]) | password | authorization | (?-i:_KEY$)
                | (?:^|(?<!eos)(?<!bos)(?<!pad)(?<!stop)_)token$ )[\w-]*""",
    re.IGNORECASE | re.VERBOSE,
)
_MAX_CREDENTIAL_NAME_LENGTH = 100


class Fingerprint(NamedTuple):
    """The identity of a callable, as stored in `KgSample.settings`."""

    digest: str
    is_exact: bool
    """Whether all state was plain data, so that another digest means another callable."""
    python: str
    """The version that compiled the bytecode."""


FINGERPRINT_KEYS = StoredKeys(Fingerprint, "digest", "is_exact", "python")


class CallableState:
    """A snapshot of the values that a callable can reach, by their paths."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.values: dict[_Path, str] = {}
        self.sequence_paths: set[_Path] = set()
        self.is_exact = True
        queue: deque[tuple[_Path, object]] = deque([((), function)])
        visited: dict[int, object] = {}
        while queue and len(self.values) < _MAX_VALUE_COUNT:
            path, value = queue.popleft()
            self.values[path] = _describe_value(value)
            if isinstance(value, _SCALARS) or id(value) in visited:
                continue
            if not isinstance(value, tuple | frozenset | CodeType):
                visited[id(value)] = value
            if isinstance(value, list | set | deque):
                self.sequence_paths.add(path)
            if len(path) == _MAX_DEPTH:
                self.is_exact = False
                continue
            for key, child in self._list_children(value):
                if not _is_credential_name(key):
                    queue.append(((*path, _describe_value(key)), child))
        self.is_exact &= not queue

    def compute_fingerprint(self) -> Fingerprint:
        """Hash the snapshot."""
        serialized = ascii(sorted(self.values.items())).encode()
        digest = hashlib.sha256(serialized).hexdigest()[:_DIGEST_LENGTH]
        return Fingerprint(digest, self.is_exact, str(sys.implementation.cache_tag))

    def find_changed_paths(self, other: CallableState) -> set[_Path]:
        """Return the paths whose values differ in `other`.

        A change in a sequence counts as a change of that whole sequence.
        """
        sequence_paths = self.sequence_paths | other.sequence_paths
        return {
            next((prefix for prefix in _list_prefixes(path) if prefix in sequence_paths), path)
            for path, _ in self.values.items() ^ other.values.items()
        }

    def _list_children(self, value: Any) -> _Children:
        """Return the key and value of everything that `value` refers to directly."""
        if isinstance(value, ModuleType | logging.Logger):
            return ()
        if isinstance(value, FunctionType):
            return _list_function_children(value)
        if isinstance(value, CodeType):
            return enumerate([value.co_code, value.co_names, *value.co_consts])
        if isinstance(value, MethodType):
            return enumerate([value.__func__, value.__self__])
        if isinstance(value, partial):
            return enumerate([value.func, value.args, value.keywords])
        if isinstance(value, type):
            if _is_from_library(value):
                return ()
            members = {"__bases__": value.__bases__, **vars(value)}.items()
            return [
                (name, member)
                for name, member in members
                if name in ("__bases__", "__call__") or not name.startswith("__")
            ]
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return enumerate(sorted(value, key=_describe_value))
        if isinstance(value, list | tuple | deque):
            return enumerate(list(value))
        self.is_exact &= not _is_from_library(type(value))
        if attributes := getattr(value, "__dict__", None):
            return [("__class__", type(value)), *attributes.items()]
        # Slots, iterators, cells and extension types show their contents only this way.
        return enumerate(gc.get_referents(value))


class CallableIdentity:
    """The fingerprint that a callable had before `sample` first called it in this process.

    Calls change counters, logs and connection pools. Those paths are noted after each run, and do
    not make the same object another callable.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._state = CallableState(function)
        self._volatile_paths: set[_Path] = set()
        self.fingerprint = self._state.compute_fingerprint()

    @classmethod
    def from_callable(cls, function: Callable[..., Any]) -> CallableIdentity:
        """Return the previous identity of this object if only volatile state has changed."""
        identity = cls(function)
        owner = getattr(function, "__self__", function)
        key = id(owner), getattr(function, "__name__", None)
        if key not in _identities:
            try:
                weakref.finalize(owner, _identities.pop, key, None)
            except TypeError:
                return identity
        for previous in _identities.setdefault(key, []):
            changed_paths = previous._state.find_changed_paths(identity._state)
            if all(map(previous._is_volatile, changed_paths)):
                return previous
        _identities[key].append(identity)
        return identity

    def record_side_effects(self, function: Callable[..., Any]) -> None:
        """Mark the paths that have changed since the snapshot as volatile."""
        self._volatile_paths |= self._state.find_changed_paths(CallableState(function))

    def _is_volatile(self, path: _Path) -> bool:
        return not self._volatile_paths.isdisjoint(_list_prefixes(path))


_identities: dict[tuple[int, str | None], list[CallableIdentity]] = {}


def has_bound_data(function: Callable[..., Any]) -> bool:
    """Return whether one definition can give several such callables, unlike a plain function."""
    if not isinstance(function, FunctionType):
        return True
    has_defaults = function.__defaults__ or function.__kwdefaults__
    is_nested = "<" in function.__qualname__
    return bool(function.__closure__ or (has_defaults and is_nested))


def _is_credential_name(key: object) -> bool:
    is_short_text = isinstance(key, str) and len(key) <= _MAX_CREDENTIAL_NAME_LENGTH
    return is_short_text and _CREDENTIAL_NAME.fullmatch(str(key)) is not None


def _list_prefixes(path: _Path) -> Iterator[_Path]:
    return (path[:length] for length in range(len(path) + 1))


def _describe_value(value: object) -> str:
    """Describe a value without its address or its module, which is `__main__` in a script."""
    if isinstance(value, int):
        return hex(value)
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, tuple):
        return repr([_describe_value(item) for item in value if isinstance(item, _SCALARS)])
    if isinstance(value, type | FunctionType):
        return value.__qualname__
    if isinstance(value, Buffer):
        # The `repr` of a long array omits its middle. A buffer of objects holds their addresses.
        with suppress(ValueError, TypeError, BufferError), memoryview(value) as view:
            if "O" not in view.format:
                return f"{view.format} {view.shape} {hashlib.sha256(view.tobytes()).hexdigest()}"
    # A date or a decimal refers to no objects, so only its `repr` shows its value.
    is_leaf = not (gc.is_tracked(value) or isinstance(value, dict | CodeType))
    return repr(value) if is_leaf and " at 0x" not in repr(value) else type(value).__qualname__


def _is_from_library(definition: type | FunctionType | ModuleType) -> bool:
    """Return whether `definition` is in the standard library or an installed package."""
    is_module = isinstance(definition, ModuleType)
    module_name = str(definition.__name__ if is_module else definition.__module__)
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    is_standard = module_name.partition(".")[0] in sys.stdlib_module_names
    return is_standard or _PACKAGE_DIRECTORY.search(file) is not None


def _list_function_children(function: FunctionType) -> _Children:
    """Return a function's defaults, code, attributes and the variables that it reads.

    A library's code and globals are left out, so that upgrading it changes nothing.
    """
    code = function.__code__
    variables = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            variables[name] = cell.cell_contents
    children: dict[object, object] = {0: function.__defaults__, 1: function.__kwdefaults__}
    if _is_from_library(function):
        return [*children.items(), *variables.items()]
    variables = function.__globals__ | variables
    input_names = sorted(_find_input_variables(code) & variables.keys())
    inputs = {name: variables[name] for name in input_names}
    settings = _list_external_settings(code, inputs)
    return [*children.items(), (2, code), *vars(function).items(), *inputs.items(), *settings]


def _list_external_settings(code: CodeType, inputs: dict[str, object]) -> _Children:
    """Yield the environment variables, and attributes of the user's modules, that `code` names."""
    for name, module in inputs.items():
        if isinstance(module, ModuleType) and not _is_from_library(module):
            attributes = vars(module)
            yield name + ".", {key: attributes[key] for key in code.co_names if key in attributes}
    if {"environ", "getenv"}.intersection(code.co_names):
        environment = {key: value for key, value in os.environ.items() if key in code.co_consts}
        yield from (("environ_" + key, value) for key, value in environment.items())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_external_settings(constant, inputs)


def _find_input_variables(code: CodeType) -> set[str]:
    """Return the outer variables that the code reads, but not in `log.append(…)` or `n += 1`."""
    names = set()
    instructions = list(dis.get_instructions(code))
    for index, instruction in enumerate(instructions):
        is_free = instruction.opname == "LOAD_DEREF" and instruction.argval in code.co_freevars
        if is_free or instruction.opname == "LOAD_GLOBAL":
            following = [step.argrepr for step in instructions[index + 1 : index + 4]]
            is_incremented = following[1:] == ["+=", instruction.argval]
            if not (following[0].startswith("append ") or is_incremented):
                names.add(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _find_input_variables(constant)
    return names
