"""The box test on many points at once, in whatever vector instructions the processor has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from shard.aoi.containers.memory import LANES


def _lanes_within(_context: Any, lanes: Any, _start: Any, _x: Any, _y: Any, _reach: Any) -> Any:
    """A bit for each point in a box. From `start`, `lanes` holds LANES of x and then LANES of y."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, x, y, reach = arguments
        vector = ir.VectorType(ir.DoubleType(), LANES)
        absolute = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{LANES}f64"
        )
        data = context.make_array(lanes)(context, builder, array).data
        vectors = builder.bitcast(builder.gep(data, [start]), vector.as_pointer())

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        def within(axis: int, centre: Any) -> Any:
            values = builder.load(builder.gep(vectors, [ir.IntType(32)(axis)]), align=8)
            distances = builder.call(absolute, [builder.fsub(values, spread(centre))])
            return builder.fcmp_ordered("<=", distances, spread(reach))

        inside = builder.and_(within(0, x), within(1, y))
        return builder.zext(builder.bitcast(inside, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(lanes, types.int64, *[types.float64] * 3), generate


def _trailing_zeros(_context: Any, _value: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


lanes_within = intrinsic(_lanes_within)
trailing_zeros = intrinsic(_trailing_zeros)
