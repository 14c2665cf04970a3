"""The nearest of a run of points, sixteen at a time, for the kernels of ``align.py``.

Numba vectorises long loops only, and these runs are short. So this hands LLVM portable vector code.
Kernels that use it are cached by their own file: clear ``__pycache__`` after changing this one.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

BLOCK = 16  # points
MOST_POINTS = 4096  # a power of two, because a point's number fills the lowest bits of its key
INTEGER = ir.IntType(32)
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), BLOCK), ir.VectorType(INTEGER, BLOCK)
intrinsic: Any = extending.intrinsic  # its type hints keep the typing argument, which callers omit


@intrinsic
def lowest_key(typing: Any, blocks: Any, numbers: Any, first: Any, stop: Any, place: Any) -> Any:
    """Return the lowest key among the points of ``blocks[first:stop]``, unchecked.

    A point's key is its squared distance from ``place``, as bits, with its number in the lowest of
    them. Positive floats sort as their bits do, so the lowest key names the nearest point.

    blocks: (b, 3, BLOCK) float32 positions.
    numbers: (b * BLOCK,) int32.
    place: three float32 numbers.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(argument: int, vector: Any, index: Any) -> Any:
            array = context.make_array(signature.args[argument])
            data = array(context, builder, arguments[argument]).data
            pointer = builder.gep(builder.bitcast(data, vector.as_pointer()), [index])
            return builder.load(pointer, align=1)

        def spread(value: Any) -> Any:
            lanes = builder.insert_element(FLOATS(None), value, INTEGER(0))
            return builder.shuffle_vector(lanes, lanes, INTEGERS(None))

        index = ir.IntType(64)
        centre = [spread(value) for value in cgutils.unpack_tuple(builder, arguments[4])]
        lowest = cgutils.alloca_once_value(builder, INTEGERS([2**31 - 1] * BLOCK))
        with cgutils.for_range_slice(builder, arguments[2], arguments[3], index(1)) as (block, _):
            squares = []
            for axis in range(3):
                row = builder.add(builder.mul(block, index(3)), index(axis))
                step = builder.fsub(load(0, FLOATS, row), centre[axis])
                squares.append(builder.fmul(step, step))
            square = builder.fadd(builder.fadd(squares[0], squares[1]), squares[2])
            high = builder.and_(builder.bitcast(square, INTEGERS), INTEGERS([-MOST_POINTS] * BLOCK))
            keys, so_far = builder.or_(high, load(1, INTEGERS, block)), builder.load(lowest)
            is_lower = builder.icmp_signed("<", keys, so_far)
            builder.store(builder.select(is_lower, keys, so_far), lowest)
        minimum = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(INTEGER, [INTEGERS]), "llvm.vector.reduce.smin.v16i32"
        )
        return builder.call(minimum, [builder.load(lowest)])

    three = types.UniTuple(types.float32, 3)
    return types.int32(blocks, numbers, types.int64, types.int64, three), build
