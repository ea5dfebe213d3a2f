"""Using libraries without leaving their marks on the caller's process."""

import logging
import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet(logger: logging.Logger, level: int = logging.ERROR) -> Iterator[None]:
    before = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(before)


@contextmanager
def untouched() -> Iterator[None]:
    """Undoes what importing scikit-learn, spaCy and torch, and loading models, would change."""
    numpy = sys.modules.get("numpy.random")  # if it is not loaded, no one has seeded it
    variables, states = {*os.environ}, (random.getstate(), numpy and numpy.get_state())
    try:
        with warnings.catch_warnings():
            yield
    finally:
        random.setstate(states[0])
        if numpy:
            numpy.set_state(states[1])
        for name in {*os.environ} - variables:
            if name.startswith(("KMP_", "TORCH", "TRITON_")):
                del os.environ[name]
