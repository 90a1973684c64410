"""Vector, bit and prefetch instructions that Numba does not offer, written in LLVM's IR."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from shard.aoi.containers.arrays import LINE_WORDS

VECTOR_SIZE = 16  # points that `points_in_box` tests at once


def _broadcast(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _find_in_line(_context: Any, words: Any, _start: Any, _value: Any) -> Any:
    """The first i < LINE_WORDS where `words[start + i] | 15 == value`, or else LINE_WORDS."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, value = arguments
        vector = ir.VectorType(ir.IntType(32), LINE_WORDS)
        data = context.make_array(words)(context, builder, array).data
        line = builder.load(
            builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), align=4
        )
        wanted = _broadcast(builder, vector, value)
        equal = builder.icmp_unsigned("==", builder.or_(line, vector([15] * LINE_WORDS)), wanted)
        index = builder.cttz(builder.bitcast(equal, ir.IntType(LINE_WORDS)), cgutils.false_bit)
        return builder.zext(index, ir.IntType(64))

    return types.int64(words, types.int64, types.uint32), generate


def _prefetch(_context: Any, array: Any, _index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index out of bounds is harmless."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


def _points_in_box(_context: Any, points: Any, _start: Any, _x: Any, _y: Any, _reach: Any) -> Any:
    """A bit for each point in a box. From `start`, `points` holds a vector of x, then one of y."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, x, y, reach = arguments
        vector = ir.VectorType(ir.DoubleType(), VECTOR_SIZE)
        absolute = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{VECTOR_SIZE}f64"
        )
        data = context.make_array(points)(context, builder, array).data
        vectors = builder.bitcast(builder.gep(data, [start]), vector.as_pointer())

        def within(axis: int, centre: Any) -> Any:
            values = builder.load(builder.gep(vectors, [ir.IntType(32)(axis)]), align=8)
            offsets = builder.fsub(values, _broadcast(builder, vector, centre))
            distances = builder.call(absolute, [offsets])
            return builder.fcmp_ordered("<=", distances, _broadcast(builder, vector, reach))

        inside = builder.and_(within(0, x), within(1, y))
        return builder.zext(builder.bitcast(inside, ir.IntType(VECTOR_SIZE)), ir.IntType(64))

    return types.int64(points, types.int64, *[types.float64] * 3), generate


def _trailing_zeros(_context: Any, _value: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


find_in_line = intrinsic(_find_in_line)
prefetch = intrinsic(_prefetch)
points_in_box = intrinsic(_points_in_box)
trailing_zeros = intrinsic(_trailing_zeros)
