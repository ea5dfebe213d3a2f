"""A long computation's sign of life, by which a worker tells a slow job from one that hangs."""

from collections.abc import Callable

listeners: list[Callable[[], None]] = []  # only a job's own process has one


def beat() -> None:
    for listener in listeners:
        listener()
