"""The built-in column labellers.

Their modules are imported on first use, because every command loads the list of plugins.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from covey.plugins import TaskLabeller, hookimpl

DEFAULT_LABELLER = "embedded"
DEFAULT_TRANSFORMER = "sentence-transformers/all-MiniLM-L6-v2"


def _import_lazily(module: str, function: str) -> Callable[..., Any]:
    """Return a wrapper that imports ``module`` of this package and calls its ``function``."""
    return lambda *args: getattr(import_module(f"{__name__}.{module}"), function)(*args)


@hookimpl
def covey_task_labellers() -> list[TaskLabeller]:
    """Return the built-in labellers."""
    return [
        TaskLabeller(
            DEFAULT_LABELLER,
            _import_lazily("embedded.scoring", "load_scorer"),
            _import_lazily("embedded.training", "fit_weights"),
            settings={
                "networks": 6,
                "epochs": 14,
                "learning_rate": 4e-3,
                "weight_decay": 0.2,
                "trees": 300,
                "invented": True,
                "distil_from": "",
            },
            quick={"networks": 1, "trees": 100},
            space={"epochs": (8, 14, 24), "learning_rate": (2e-3, 4e-3, 8e-3)},
            description="Attention over columns and boosted trees, on names, context and cells",
        ),
        TaskLabeller(
            "sato",
            _import_lazily("sato", "load_scorer"),
            _import_lazily("sato", "fit_weights"),
            settings={"epochs": 12, "learning_rate": 4e-3, "weight_decay": 0.1, "topics": 16},
            space={"epochs": (6, 12, 24), "learning_rate": (1e-3, 4e-3), "topics": (8, 16, 32)},
            description="Column statistics, names, table topic, and a CRF over neighbours",
        ),
        TaskLabeller(
            "turl",
            _import_lazily("turl", "load_scorer"),
            _import_lazily("turl", "fit_weights"),
            settings={
                "model": DEFAULT_TRANSFORMER,
                "cells": 8,
                "resamples": 2,
                "epochs": 5,
                "batch_size": 5,
                "learning_rate": 1e-4,
                "schedule": "constant",
                "weight_decay": 0.1,
                "bfloat16": False,
            },
            quick={"epochs": 2, "resamples": 1},
            space={
                "batch_size": (5, 10, 20),
                "learning_rate": (1e-6, 5e-6, 1e-5, 5e-5, 1e-4, 5e-4),
                "schedule": ("constant", "linear", "warmup"),
                "epochs": (5, 10, 20),
                "weight_decay": (0.01, 0.1),
            },
            description="A pretrained transformer, fine-tuned with a visibility matrix",
        ),
    ]
