"""What the warm process imports, so that a job starts in milliseconds."""

# ruff: noqa: E402
import gc

gc.disable()  # importing makes a million objects, and frees few

import sqlalchemy
import torch
import torch._dynamo  # optimisers import it on their first step
import transformers.models.auto.modeling_auto
import transformers.models.auto.tokenization_auto
import transformers.models.bert.modeling_bert  # noqa: F401

import recli.worker.pipeline.encode.encoder
import recli.worker.runtime.job_process
import recli.worker.stages.steps
import recli.worker.stages.train
from recli.worker.models.backends import kernels

if kernels.can_compile():
    import recli.worker.models.backends.kernels.optimiser  # noqa: F401

# An engine opens no connection, but making the first one loads its driver.
for url in ("sqlite://", "postgresql+psycopg://"):
    sqlalchemy.create_engine(url)

# The collector would otherwise write to, and so copy, all of these objects in every job.
gc.freeze()
gc.enable()


def count_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
