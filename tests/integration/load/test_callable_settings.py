"""Callables that differ in one setting share no replies, wherever the setting is stored."""

import os
from types import ModuleType

import numpy as np
import pytest

from kgstore.errors import InputError


def create_with_module_attribute(answer):
    config = ModuleType("config")
    config.ANSWER = answer
    return lambda prompt: f"ANSWER: {config.ANSWER}"


def create_with_inherited_attribute(answer):
    class Base:
        text = answer

    class Model(Base):
        def __call__(self, prompt):
            return f"ANSWER: {self.text}"

    return Model()


def create_with_function_attribute(answer):
    def generate(prompt):
        return f"ANSWER: {generate.answer}"

    generate.answer = answer
    return generate


def create_with_key_like_a_credential(answer):
    answers = {"secretary": answer}
    return lambda prompt: f"ANSWER: {answers['secretary']}"


def create_with_augmented_assignment(answer):
    def generate(prompt):
        reply = "ANSWER:"
        reply += " " + answer
        return reply

    return generate


def count_new_replies(store, model):
    return store.sample(questions=[("Italy", "capital")], model=model, n=1).replies


@pytest.mark.parametrize(
    "create_model",
    [
        create_with_module_attribute,
        create_with_inherited_attribute,
        create_with_function_attribute,
        create_with_key_like_a_credential,
        create_with_augmented_assignment,
    ],
)
def test_sample_reuses_replies_only_for_an_equal_setting(embedded_store, create_model):
    counts = [
        count_new_replies(embedded_store, create_model(city)) for city in ("Milan", "Rome", "Milan")
    ]
    assert counts == [1, 1, 0]


def test_sample_distinguishes_long_arrays(embedded_store):
    def create_model(index):
        weights = np.eye(1, 4000, index)
        return lambda prompt: f"ANSWER: {weights.argmax()}"

    count_new_replies(embedded_store, create_model(2000))
    with pytest.raises(InputError, match="cannot tell whether"):
        count_new_replies(embedded_store, create_model(2001))


@pytest.mark.parametrize(("variable", "expected"), [("CITY", 1), ("SERVICE_KEY", 0)])
def test_sample_asks_again_after_a_setting_but_not_a_key_changes_in_the_environment(
    embedded_store, monkeypatch, variable, expected
):
    def generate(prompt):
        return os.getenv("SERVICE_KEY") and f"ANSWER: {os.environ['CITY']}"

    monkeypatch.setenv("CITY", "Rome")
    monkeypatch.setenv("SERVICE_KEY", "first")
    count_new_replies(embedded_store, generate)
    monkeypatch.setenv(variable, "Milan")
    assert count_new_replies(embedded_store, generate) == expected
