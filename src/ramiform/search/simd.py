"""Sixteen single-precision numbers as one value in a kernel.

Numba vectorises simple loops only, not a running sum of table rows. These few operations hand
LLVM portable vector code, which it fits to whatever the processor has. Kernels that use them are
cached by their own file: clear ``__pycache__`` after changing this one.
"""

import operator
from ctypes import addressof, c_char
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import models, overload, register_model

from ramiform.tree.tree import Floats

SIMD_WIDTH = 16
VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
intrinsic: Any = extending.intrinsic  # its type hints keep the typing argument, which callers omit


class Vector16Type(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector16")


vector16 = Vector16Type()


@register_model(Vector16Type)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


def aligned(*shape: int) -> Floats:
    """Return an empty array in which no row of SIMD_WIDTH straddles two lines of the cache."""
    room = np.empty(prod(shape) + SIMD_WIDTH, np.float32)
    skip = -addressof(c_char.from_buffer(room.data)) // room.itemsize % SIMD_WIDTH
    return room[skip : skip + prod(shape)].reshape(shape)


def _pointer(context: Any, builder: Any, array: Any, arguments: Any) -> tuple[Any, Any]:
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = ir.VectorType(context.get_data_type(array.dtype), SIMD_WIDTH)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]]), vector


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Return the ``index``-th sixteen values of a contiguous float32 or int8 array, unchecked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = _pointer(context, builder, array, arguments)
        values = builder.load(pointer, align=1)
        return values if vector == VECTOR else builder.sitofp(values, VECTOR)

    return vector16(array, types.int64), build


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring what :func:`load` would read into the cache. Any index is harmless."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_pointer(context, builder, array, arguments)[0], voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, int32_t(0), int32_t(2), int32_t(1)])  # read, keep, data

    return types.void(array, types.int64), build


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set the ``index``-th sixteen values of a contiguous float32 array, unchecked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, arguments)[0], align=1)

    return types.void(array, types.int64, vector16), build


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """Return one number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None))

    return vector16(types.float32), build


@intrinsic
def where_set(typing: Any, bits: Any, value: Any) -> Any:
    """Return ``value`` in each lane i for which bit i is set, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), SIMD_WIDTH))
        return builder.select(mask, arguments[1], VECTOR(None))

    return vector16(types.uint16, vector16), build


@intrinsic
def at_least(typing: Any, a: Any, b: Any) -> Any:
    """Return an integer whose bit i says that lane i of ``a`` is at least that of ``b``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _comparison(builder, arguments)

    return types.int64(vector16, vector16), build


@intrinsic
def count_at_least(typing: Any, a: Any, b: Any) -> Any:
    """Return the number of lanes in which ``a`` is at least ``b``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(_comparison(builder, arguments))

    return types.int64(vector16, vector16), build


def _comparison(builder: Any, arguments: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(SIMD_WIDTH))
    return builder.zext(bits, ir.IntType(64))


def _define(operators: tuple[Any, ...], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return vector16(vector16, vector16), build

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the same signature as below
        return (lambda a, b: apply(a, b)) if a == b == vector16 else None

    for one in operators:
        overload(one)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub,), "fsub")
_define((operator.mul,), "fmul")
_define((operator.truediv,), "fdiv")
