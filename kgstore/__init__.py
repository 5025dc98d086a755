"""A probabilistic knowledge store: which facts to believe, which are missing, and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgstore.calibration.curves import ProbabilityCalibrator as ProbabilityCalibrator
    from kgstore.calibration.curves import fit_fact_calibrator as fit_fact_calibrator
    from kgstore.distributions.graph_distribution import GraphDistribution as GraphDistribution
    from kgstore.distributions.graph_distribution import canonical_graph as canonical_graph
    from kgstore.distributions.graph_distribution import split_uncertainty as split_uncertainty
    from kgstore.distributions.graph_llm import GraphLLM as GraphLLM
    from kgstore.errors import BadIndexError as BadIndexError
    from kgstore.errors import InputError as InputError
    from kgstore.errors import KgstoreError as KgstoreError
    from kgstore.errors import LlmError as LlmError
    from kgstore.errors import LockTimeoutError as LockTimeoutError
    from kgstore.errors import NotEnoughDataError as NotEnoughDataError
    from kgstore.errors import QueryError as QueryError
    from kgstore.errors import StorageError as StorageError
    from kgstore.errors import StoreVersionError as StoreVersionError
    from kgstore.errors import UnknownNameError as UnknownNameError
    from kgstore.learning.embeddings.models import ComplEx as ComplEx
    from kgstore.learning.embeddings.models import DistMult as DistMult
    from kgstore.learning.embeddings.models import RotatE as RotatE
    from kgstore.learning.embeddings.models import TransE as TransE
    from kgstore.learning.embeddings.table import EmbeddingTable as EmbeddingTable
    from kgstore.learning.evaluation.table_metrics import hits_at_k as hits_at_k
    from kgstore.learning.evaluation.table_metrics import mean_rank as mean_rank
    from kgstore.learning.evaluation.table_metrics import (
        mean_reciprocal_rank as mean_reciprocal_rank,
    )
    from kgstore.learning.evaluation.table_metrics import rank_head as rank_head
    from kgstore.learning.evaluation.table_metrics import rank_tail as rank_tail
    from kgstore.llm.chat import ChatModel as ChatModel
    from kgstore.store import Store as Store

# Each name loads on first use, so that importing one does not import every database driver.
_NAMES_BY_MODULE = {
    "calibration.curves": ["ProbabilityCalibrator", "fit_fact_calibrator"],
    "distributions.graph_distribution": [
        "GraphDistribution",
        "canonical_graph",
        "split_uncertainty",
    ],
    "distributions.graph_llm": ["GraphLLM"],
    "learning.embeddings.models": ["ComplEx", "DistMult", "RotatE", "TransE"],
    "learning.embeddings.table": ["EmbeddingTable"],
    "errors": [
        "BadIndexError",
        "InputError",
        "KgstoreError",
        "LlmError",
        "LockTimeoutError",
        "NotEnoughDataError",
        "QueryError",
        "StorageError",
        "StoreVersionError",
        "UnknownNameError",
    ],
    "llm.chat": ["ChatModel"],
    "learning.evaluation.table_metrics": [
        "hits_at_k",
        "mean_rank",
        "mean_reciprocal_rank",
        "rank_head",
        "rank_tail",
    ],
    "store": ["Store"],
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_BY_NAME)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'kgstore' has no attribute {name!r}")
        return getattr(import_module(f"kgstore.{_MODULE_BY_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
