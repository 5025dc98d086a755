"""Conversion of the `model` argument of `sample` to language models."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kgstore.errors import InputError
from kgstore.evidence.source_records import Sample
from kgstore.llm.chat import ChatModel
from kgstore.llm.functions import FunctionModel, UnnamedFunctionModel
from kgstore.llm.models import LanguageModel
from kgstore.parameters import format_parameter
from kgstore.resolution.names import clean_name


def create_models(
    specification: Any, create_chat_model: Callable[[str], ChatModel]
) -> list[LanguageModel]:
    """Create models from a name, a `ChatModel`, a function, a dict of functions, or a list."""

    def convert_item(item: Any) -> list[LanguageModel]:
        if isinstance(item, Mapping):
            return [
                FunctionModel(clean_name(name, "model's name"), function)
                for name, function in item.items()
            ]
        if isinstance(item, str):
            return [create_chat_model(clean_name(item, "model's name"))]
        if isinstance(item, LanguageModel):
            return [item]
        if not callable(item):
            raise InputError(
                f"{format_parameter('model')} must be a name or a function, "
                f"got {type(item).__name__}"
            )
        return [UnnamedFunctionModel(item)]

    items = specification if isinstance(specification, list | tuple) else [specification]
    models = [model for item in items for model in convert_item(item)]
    if not models:
        raise InputError(f"{format_parameter('model')} is empty; give at least one")
    identities = [
        model.fingerprint.digest if isinstance(model, UnnamedFunctionModel) else model.name
        for model in models
    ]
    for model, identity in zip(models, identities, strict=True):
        if identities.count(identity) > 1:
            raise InputError(
                f"{format_parameter('model')} has {model.name!r} twice; "
                "remove the duplicate, or use distinct names"
            )
    return models


def name_functions(models: Sequence[LanguageModel], stored_samples: Sequence[Sample]) -> None:
    """Give each callable that the user did not name a name that no other model has."""
    taken_names = {model.name for model in models if not isinstance(model, UnnamedFunctionModel)}
    for model in models:
        if isinstance(model, UnnamedFunctionModel):
            model.choose_name(stored_samples, taken_names)
            taken_names.add(model.name)
