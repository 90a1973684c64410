"""Array types, allocation on cache lines, and two instructions that Numba has no word for."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]
Slots = NDArray[np.uint32]  # unsigned, so that indexing by one needs no test for a negative
Flags = NDArray[np.bool_]
Records = NDArray[Any]

NONE = 0xFFFF_FFFF  # no slot
LINE_BYTES = 64
LANES = 16  # 32-bit words in a cache line


def aligned(length: int, dtype: DTypeLike) -> Records:
    """A zeroed array that starts on a cache line."""
    size = length * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype)


def extended(array: Records, length: int) -> Records:
    """A copy of `array`, padded with zeros to `length`."""
    longer = aligned(length, array.dtype)
    longer[: len(array)] = array
    return longer


def _first_lane(_context: Any, words: Any, _start: Any, _value: Any) -> Any:
    """The first i < LANES where `words[start + i] | 15 == value`, or else LANES."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, value = arguments
        vector = ir.VectorType(ir.IntType(32), LANES)
        data = context.make_array(words)(context, builder, array).data
        line = builder.load(
            builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), align=4
        )
        wanted = builder.insert_element(vector(None), value, ir.IntType(32)(0))
        wanted = builder.shuffle_vector(wanted, wanted, vector(None))
        equal = builder.icmp_unsigned("==", builder.or_(line, vector([15] * LANES)), wanted)
        lane = builder.cttz(builder.bitcast(equal, ir.IntType(LANES)), cgutils.false_bit)
        return builder.zext(lane, ir.IntType(64))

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


first_lane = intrinsic(_first_lane)
prefetch = intrinsic(_prefetch)
