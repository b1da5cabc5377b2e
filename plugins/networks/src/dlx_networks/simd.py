"""A vector of `LANE_COUNT` float32 values for numba kernels, which LLVM keeps in SIMD registers.

numba vectorizes only innermost loops, so it would keep a row of sums in memory. The functions here
can be called from compiled code only, and do not check bounds.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANE_COUNT = 32
_VECTOR_IR = ir.VectorType(ir.FloatType(), LANE_COUNT)
# numba's annotations do not describe that a call omits the first parameter, the typing context.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("dlx_float32_vector")
register_model(_VectorType)(functools.partial(models.PrimitiveModel, be_type=_VECTOR_IR))


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return a vector pointer to `array[row, column]`, the first three of `arguments`."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(  # type: ignore[no-untyped-call]
        context, builder, array_type, array, arguments[1:3]
    )
    return builder.bitcast(pointer, _VECTOR_IR.as_pointer())


def _broadcast_scalar(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(_VECTOR_IR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))


@_intrinsic
def load_vector(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Return `array[row, column : column + LANE_COUNT]` of a C-contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments)
        return builder.load(pointer, typ=_VECTOR_IR, align=4)

    return _VECTOR(array, types.intp, types.intp), generate


@_intrinsic
def store_vector(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Assign `vector` to the elements that `load_vector` reads."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _get_pointer(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, types.intp, _VECTOR), generate


@_intrinsic
def multiply_add(_: Any, scalar: Any, vector: Any, addend: Any) -> Any:
    """Return `scalar * vector + addend`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = _broadcast_scalar(builder, arguments[0])
        product = builder.fmul(factor, arguments[1], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return _VECTOR(types.float32, _VECTOR, _VECTOR), generate


@_intrinsic
def clamp_vector(_: Any, vector: Any, minimum: Any) -> Any:
    """Return `vector` with the scalar `minimum` in place of each lower value. NaN is kept."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        minima = _broadcast_scalar(builder, arguments[1])
        return builder.select(builder.fcmp_ordered("<", arguments[0], minima), minima, arguments[0])

    return _VECTOR(_VECTOR, types.float32), generate


@_intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of the non-zero int64 `bits`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate
