"""The states and kinds that the database stores. Each equals its text there."""

from enum import StrEnum, auto


class JobState(StrEnum):
    WAITING = auto()  # for the jobs that it needs
    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class RunState(StrEnum):
    RUNNING = auto()
    COMPLETE = auto()
    PRUNED = auto()
    FAILED = auto()
    CANCELLED = auto()


class RunKind(StrEnum):
    TRIAL = auto()
    FINAL = auto()


class Queue(StrEnum):
    PARSE = auto()
    KG = auto()
    TRAIN = auto()


UNFINISHED = (JobState.WAITING, JobState.QUEUED, JobState.RUNNING)
