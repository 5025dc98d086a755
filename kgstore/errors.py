"""The exceptions that kgstore raises. All of them can be imported from `kgstore`."""


class KgstoreError(Exception):
    """The base class of all kgstore errors. The message is written for the end user.

    Example:
        >>> from kgstore import KgstoreError, Store
        >>> with Store("errors-example") as store:
        ...     try:
        ...         store.add([("Ada", "knows", "Grace")], confidence=2)
        ...     except KgstoreError as error:
        ...         print(type(error).__name__)
        InputError
    """


class InputError(KgstoreError, ValueError):
    """A file, row or argument is invalid, or the store is read-only. Nothing was written."""


class BadIndexError(InputError, IndexError):
    """An entity or relation index is out of range for an `EmbeddingTable`."""


class UnknownNameError(KgstoreError, LookupError):
    """A name matches no entity, relation, type, source, prompt or model, or matches several."""


class NotEnoughDataError(KgstoreError):
    """The store lacks the facts, verdicts or trained model that the operation requires."""


class StorageError(KgstoreError):
    """A database cannot be reached, opened or written."""


class StoreVersionError(StorageError):
    """The format of a store or backup is older or newer than this version of kgstore supports."""


class LockTimeoutError(StorageError):
    """Another process held the store's lock for longer than `lock_timeout`."""


class QueryError(KgstoreError):
    """A Cypher query was rejected, failed or timed out."""


class LlmError(KgstoreError):
    """An LLM cannot be reached, or gave no usable reply. Replies already received are stored."""
