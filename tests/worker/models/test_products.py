import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from recli.worker.models.backends.products import rounded_up, segment_product

sizes = st.lists(st.sampled_from([1, 3, 9, 31, 32, 33, 65, 96, 250, 700]), min_size=1, max_size=3)


@settings(max_examples=40)
@given(sizes, st.sampled_from([(5, 3), (100, 120), (768, 240)]), st.booleans())
def test_products_and_gradients_equal_torchs_on_both_sides_of_the_thresholds(counts, shape, padded):
    torch.manual_seed(0)
    matrices = [torch.randn(shape, requires_grad=True) for _ in counts]
    counts = rounded_up(np.array(counts), matrices[0]).tolist() if padded else counts
    rows = torch.randn(sum(counts) + 3, shape[0], requires_grad=True)[3:]
    ours = segment_product(rows, counts, *matrices)
    plain = torch.cat(list(map(torch.mm, rows.split(counts), matrices, strict=True)))
    direction = torch.randn_like(plain)
    torch.testing.assert_close(
        *((out, torch.autograd.grad(out, [rows, *matrices], direction)) for out in (ours, plain)),
        atol=1e-3,
        rtol=1e-4,
    )
