"""The predict commands, which train, apply and evaluate a model of the missing facts."""

from kgstore.cli.predict import evaluation, inference, training

__all__ = ["evaluation", "inference", "training"]
