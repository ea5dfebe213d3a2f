"""What the warm process always imports, so that a job starts in milliseconds."""

# ruff: noqa: E402
import gc
import sys

gc.disable()  # importing makes a million objects, and frees few
# spaCy would import it, and it starts CUDA whatever is visible.
sys.modules["cupy"] = None  # type: ignore[assignment]

import sqlalchemy
import torch._dynamo  # optimisers import it on their first step

import recli.worker.runtime.checkup
import recli.worker.runtime.job_process
import recli.worker.stages.pipeline_jobs
import recli.worker.stages.train
from recli.shared.specs.models import GnnConfig
from recli.worker.models.backends import kernels

# PyG looks for MKL in this text as it is imported, and torch starts CUDA to write the rest of it.
torch.__config__.show = lambda: f"USE_MKL={'ON' if torch.backends.mkl.is_available() else 'OFF'}"

if kernels.can_compile():
    import recli.worker.models.backends.kernels.optimiser  # noqa: F401
    from recli.worker.models.backends.kernels import segments

    # Each run would spend a fifth of a second on these. They are for BERT and the default width.
    hidden = GnnConfig.hidden
    for inputs in (768, hidden):
        segments.product(inputs, hidden)
        segments.adamw(inputs, hidden)
    segments.row_gradients(hidden, hidden)

# An engine opens no connection, but making the first one loads its driver.
for url in ("sqlite://", "postgresql+psycopg://"):
    sqlalchemy.create_engine(url)
