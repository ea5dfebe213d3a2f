import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.models.products import matrix_gradient, multiply_into


@settings(max_examples=40)
@given(st.sampled_from([1, 63, 64, 65, 96, 250]), st.sampled_from([5, 256, 768]), st.integers(1, 9))
def test_products_equal_torchs_on_both_sides_of_the_thresholds(count, width, outputs):
    torch.manual_seed(0)
    rows, grads = torch.randn(count + 3, width)[3:], torch.randn(count, outputs)
    matrix, out = torch.randn(width, outputs), torch.empty(count, outputs)
    multiply_into(out, rows, matrix)
    torch.testing.assert_close(out, rows @ matrix, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(matrix_gradient(rows, grads), rows.T @ grads, atol=1e-3, rtol=1e-4)
