"""A short row of float32 that a compiled loop keeps in vector registers.

numba unrolls a loop of a small, fixed length and then leaves it unvectorised. `Lanes` add and multiply,
with each other or with a number on the right. `load` and `store` do not check their bounds. Only a
length that is a power of two stays in registers from one turn of a loop to the next: load the others anew.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_REAL, _WHOLE = ir.FloatType(), ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, length: int) -> None:
        self.length = length
        super().__init__(f"Lanes({length})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(_REAL, kind.length))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any, length: int) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), length).as_pointer())


def _picked(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_WHOLE, len(picks)), picks))


@intrinsic(prefer_literal=True)
def _load(_typing: Any, array: Any, start: Any, length: Any) -> Any:
    """A constant number of a contiguous array's values, from a place that is counted through all its rows."""
    readable = array.is_c_contig and (array.dtype == types.float32 or isinstance(array.dtype, types.Integer))
    if not (readable and isinstance(length, types.IntegerLiteral)):
        return None
    lanes = Lanes(length.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        values = builder.load(_pointer(context, builder, array, args[0], args[1], lanes.length), align=1)
        if array.dtype == types.float32:
            return values
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(
            values, context.get_value_type(lanes)
        )

    return lanes(array, types.int64, length), emit


@intrinsic
def _store(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], lanes.length), align=1)

    return types.void(types.Array(types.float32, array.ndim, "C"), types.int64, lanes), emit


def _pairwise(operate: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_typing: Any, left: Any, right: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            first, second = args
            if not isinstance(right, Lanes):
                second = builder.insert_element(first, second, _WHOLE(0))
                second = _picked(builder, second, second, [0] * left.length)
            return operate(builder, first, second)

        return left(left, left if isinstance(right, Lanes) else types.float32), emit

    return operation


def _define(symbol: Any, operation: Any) -> None:
    @overload(symbol, inline="always", strict=False)
    def implement(left: Any, right: Any) -> Any:
        return (lambda left, right: operation(left, right)) if isinstance(left, Lanes) else None


_define(operator.add, _pairwise(lambda b, x, y: b.fadd(x, y, flags=["contract"])))
_define(operator.mul, _pairwise(lambda b, x, y: b.fmul(x, y, flags=["contract"])))


@intrinsic
def _total(_typing: Any, lanes: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_REAL, [_REAL, args[0].type])
        name = f"llvm.vector.reduce.fadd.v{lanes.length}f32"
        summing = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(summing, [_REAL(-0.0), args[0]], fastmath=["reassoc"])

    return types.float32(lanes), emit


@intrinsic
def _bits(_typing: Any, lanes: Any) -> Any:
    """Each lane's bits, read as an integer."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.sitofp(builder.bitcast(args[0], ir.VectorType(_WHOLE, lanes.length)), args[0].type)

    return lanes(lanes), emit


def picking(picks: list[int]) -> Any:
    """A function of two `Lanes` that gives those at some places of the two, end to end."""

    @intrinsic
    def pick(_typing: Any, first: Any, second: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return _picked(builder, args[0], args[1], picks)

        return Lanes(len(picks))(first, second), emit

    return pick


load: Any = _load
store: Any = _store
total: Any = _total
bits: Any = _bits
larger = _pairwise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
