"""A CPU matrix product that skips the zeros of its left factor, such as ReLU outputs."""

import numba
import numpy as np

import dlx
from dlx_networks.simd import (
    LANE_COUNT,
    clamp_vector,
    count_trailing_zeros,
    load_vector,
    multiply_add,
    store_vector,
)

# A square block of the right factor fits in the L1 cache, and a mask of its rows in an int64.
_BLOCK_SIZE = 2 * LANE_COUNT
_CACHE_LINE_SIZE = 64
_NO_MINIMUM, _ZERO = np.float32(-np.inf), np.float32(0)

IS_COMPILED: bool = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
"""Whether `multiply_sparse` is available. It has no interpreted form."""


def multiply_sparse(
    left: dlx.Floats, right: dlx.Floats, bias: dlx.Floats | None = None, *, relu: bool = False
) -> dlx.Floats:
    """Return the C-contiguous [M, N] array `left @ right + bias`. All arrays are float32.

    A zero of `left` contributes 0 even beside an infinite or NaN element of `right`.

    Args:
        left: [M, K] array. It is copied unless it is C- or Fortran-contiguous.
        right: [K, N] array, likewise.
        bias: [N] array that is added to each row. By default, 0.
        relu: Whether to replace negative results with 0.
    """
    (row_count, inner_size), column_count = left.shape, right.shape[1]
    if not 0 < inner_size == len(right) or not left.dtype == right.dtype == np.float32:
        raise ValueError(
            f"Cannot multiply {left.dtype} {left.shape} by {right.dtype} {right.shape}: "
            "expected float32 (M, K) and (K, N) with K of at least 1."
        )
    biases = np.zeros((1, max(column_count, LANE_COUNT)), dtype=np.float32)
    if bias is not None:
        biases[0, :column_count] = bias
    product = np.empty((row_count, biases.shape[1]), dtype=np.float32)
    _multiply_sparse(
        *_to_row_major(left), *_to_row_major(right), biases, _ZERO if relu else _NO_MINIMUM, product
    )
    return product if column_count >= LANE_COUNT else product[:, :column_count].copy()


def _to_row_major(matrix: dlx.Floats) -> tuple[dlx.Floats, bool]:
    """Return `matrix` or its transpose as a C-contiguous array, and whether it is the transpose.

    numba would otherwise compile the kernel for each combination of layouts.
    """
    return (matrix.T, True) if matrix.flags.fnc else (np.ascontiguousarray(matrix), False)


@numba.njit(inline="always")
def _compute_nonzero_masks(left: dlx.Floats, is_transposed: bool) -> dlx.Ints:
    """Return [block count, M] bit masks of the non-zero elements of each row of each block."""
    row_count, inner_size = left.shape[::-1] if is_transposed else left.shape
    masks = np.zeros((-(-inner_size // _BLOCK_SIZE), row_count), dtype=np.int64)
    for block_index in range(len(masks)):
        start = block_index * _BLOCK_SIZE
        size = min(_BLOCK_SIZE, inner_size - start)
        if is_transposed:
            for bit in range(size):
                for row in range(row_count):
                    masks[block_index, row] |= np.int64(left[start + bit, row] != 0) << bit
        else:
            for row in range(row_count):
                mask = np.int64(0)
                for bit in range(size):
                    mask |= np.int64(left[row, np.uint64(start + bit)] != 0) << bit
                masks[block_index, row] = mask
    return masks


@numba.njit(inline="always")
def _copy_block(
    right: dlx.Floats, is_transposed: bool, start: int, column: int, block: dlx.Floats
) -> None:
    """Copy into `block` as much of the right factor as there is from [`start`, `column`]."""
    first_row, first_column = (column, start) if is_transposed else (start, column)
    column_count = min(_BLOCK_SIZE, right.shape[1] - first_column)
    for row in range(min(_BLOCK_SIZE, len(right) - first_row)):
        if is_transposed:
            for index in range(column_count):
                block[index, row] = right[first_row + row, np.uint64(first_column + index)]
        else:
            for index in range(column_count):
                block[row, index] = right[first_row + row, np.uint64(first_column + index)]


# An unsigned index omits numba's test for a negative one, which would prevent vectorization.
@dlx.cached(numba.njit, nogil=True)
def _multiply_sparse(
    left: dlx.Floats,
    is_left_transposed: bool,
    right: dlx.Floats,
    is_right_transposed: bool,
    biases: dlx.Floats,  # [1, N], where N is at least LANE_COUNT
    minimum: np.float32,
    product: dlx.Floats,  # [M, N]
) -> None:
    masks, values = _compute_nonzero_masks(left, is_left_transposed), left.reshape(-1)
    row_stride, inner_stride = (1, left.shape[1]) if is_left_transposed else (left.shape[1], 1)
    buffer = np.zeros(_BLOCK_SIZE**2 + _CACHE_LINE_SIZE, dtype=np.float32)
    offset = -np.int64(buffer.ctypes.data) % _CACHE_LINE_SIZE // buffer.itemsize
    block = buffer[offset : offset + _BLOCK_SIZE**2].reshape(_BLOCK_SIZE, _BLOCK_SIZE)
    column_count, end = product.shape[1], 0
    while end < column_count:
        # The last panel of columns overlaps the previous one, so that it is a whole vector or two.
        is_wide = column_count - end > LANE_COUNT and column_count >= _BLOCK_SIZE
        width = _BLOCK_SIZE if is_wide else LANE_COUNT
        end = min(end + width, column_count)
        column = end - width
        for block_index in range(len(masks)):
            start = block_index * _BLOCK_SIZE
            _copy_block(right, is_right_transposed, start, column, block)
            addends, addend_step = (product, 1) if block_index else (biases, 0)
            floor = minimum if block_index == len(masks) - 1 else _NO_MINIMUM
            for row in range(len(product)):
                mask, position = masks[block_index, row], row * row_stride + start * inner_stride
                low = load_vector(addends, row * addend_step, column)
                if is_wide:
                    high = load_vector(addends, row * addend_step, column + LANE_COUNT)
                    while mask:
                        index, mask = count_trailing_zeros(mask), mask & (mask - 1)
                        value = values[np.uint64(position + index * inner_stride)]
                        low = multiply_add(value, load_vector(block, index, 0), low)
                        high = multiply_add(value, load_vector(block, index, LANE_COUNT), high)
                    store_vector(product, row, column + LANE_COUNT, clamp_vector(high, floor))
                while mask:
                    index, mask = count_trailing_zeros(mask), mask & (mask - 1)
                    value = values[np.uint64(position + index * inner_stride)]
                    low = multiply_add(value, load_vector(block, index, 0), low)
                store_vector(product, row, column, clamp_vector(low, floor))
