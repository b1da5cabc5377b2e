"""The product that skips zeros, against numpy's."""

import numpy as np
import pytest

from dlx_networks.sparse import multiply_sparse


def generate_matrix(rng, shape, density=1.0):
    return (rng.standard_normal(shape) * (rng.random(shape) < density)).astype(np.float32)


@pytest.mark.parametrize("column_count", [1, 31, 32, 33, 63, 64, 65, 96, 97, 130])
@pytest.mark.parametrize("inner_size", [1, 63, 64, 65, 129])
def test_product_equals_dense_product_at_block_boundaries(inner_size, column_count):
    rng = np.random.default_rng(0)
    left = generate_matrix(rng, (5, inner_size), density=0.4)
    left[0], left[1] = 0, 1
    right, bias = (generate_matrix(rng, (*rows, column_count)) for rows in ([inner_size], []))
    expected = left.astype(float) @ right

    for arrange in (np.ascontiguousarray, np.asfortranarray, lambda x: x.repeat(2, 1)[:, ::2]):
        plain = multiply_sparse(arrange(left), right)
        activated = multiply_sparse(left, arrange(right), bias, relu=True)

        np.testing.assert_allclose(plain, expected, atol=1e-4)
        np.testing.assert_allclose(activated, np.maximum(expected + bias, 0), atol=1e-4)


def test_relu_keeps_nan():
    left, right = np.float32([[np.nan], [-1]]), np.ones((1, 1), dtype=np.float32)

    np.testing.assert_array_equal(multiply_sparse(left, right, relu=True), [[np.nan], [0]])


@pytest.mark.parametrize("right", [np.ones((4, 2), dtype=np.float32), np.ones((3, 2))])
def test_mismatched_factor_is_rejected(right):
    with pytest.raises(ValueError, match="expected float32"):
        multiply_sparse(np.ones((2, 3), dtype=np.float32), right)
