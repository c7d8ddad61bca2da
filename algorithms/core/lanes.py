"""Short vectors for compiled code: a few neighbours in a row of an array, held in registers.

The compiler vectorises only innermost loops, so a sum over an outer loop goes through memory at every step.
Lanes let that sum stay in registers. They take +, − and ×, with lanes or a float on the right, and LLVM maps
any width to the processor's registers. Arrays must be C-ordered, and no index is checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

TILE = 16  # the usual width: enough independent sums to keep the arithmetic units busy
SQUARE = 8  # a cache line

_DOUBLE, _INT = ir.DoubleType(), ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int, dtype: Any) -> None:
        self.width, self.dtype = width, dtype
        super().__init__(f"Lanes({width}, {dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), lanes.width))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of ``array[index]``, the first two arguments."""
    kind = signature.args[0]
    array, index = context.make_array(kind)(context, builder, arguments[0]), arguments[1]
    return cgutils.get_item_pointer(context, builder, kind, array, cgutils.unpack_tuple(builder, index))


def _index(array: Any) -> Any:
    if array.layout != "C":
        raise TypeError(f"lanes need a C-ordered array, not {array}")
    return types.UniTuple(types.intp, array.ndim)


def _spread(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, width)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def full(_: Any, width: Any, value: Any) -> Any:
    """``width`` copies of a number. A width must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[1], width.literal_value)

    return Lanes(width.literal_value, types.unliteral(value))(width, value), generate


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """``width`` values, from ``array[index]`` on along the last axis. An index is a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=8)

    return Lanes(width.literal_value, array.dtype)(array, _index(array), width), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes from ``array[index]`` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, value = _address(context, builder, signature, arguments), arguments[2]
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=8)

    return types.void(array, _index(array), Lanes(lanes.width, array.dtype)), generate


@intrinsic  # type: ignore[untyped-decorator]
def transpose_square(_: Any, source: Any, rows: Any, first: Any, target: Any, index: Any) -> Any:
    """``target[f + a, r + b] = source[rows[first + b], f + a]`` for a, b < SQUARE, where index is (f, r)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(argument: int, *indices: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, arguments[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, indices)

        pointer, (f, r) = (
            ir.VectorType(_DOUBLE, SQUARE).as_pointer(),
            cgutils.unpack_tuple(builder, arguments[4]),
        )
        picked = [builder.load(address(1, builder.add(arguments[2], f.type(b)))) for b in range(SQUARE)]
        vectors = [builder.load(builder.bitcast(address(0, row, f), pointer), align=8) for row in picked]
        half = SQUARE // 2
        masks = [[start + a // 2 + a % 2 * SQUARE for a in range(SQUARE)] for start in (0, half)]
        for _ in range(half.bit_length()):  # log₂(SQUARE) riffle shuffles make a transpose
            vectors = [
                builder.shuffle_vector(vectors[b], vectors[half + b], ir.VectorType(_INT, SQUARE)(mask))
                for b in range(half)
                for mask in masks
            ]
        for a, vector in enumerate(vectors):
            builder.store(vector, builder.bitcast(address(3, builder.add(f, f.type(a)), r), pointer), align=8)

    _index(source)
    return types.void(source, rows, types.intp, target, _index(target)), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Have ``array[index]`` brought to the cache while other work goes on. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    return types.void(array, _index(array)), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{lanes.width}f64"
        return _call(builder, name, _DOUBLE, _DOUBLE(-0.0), arguments[0], fastmath=("reassoc",))

    return types.float64(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """``then if left < right else otherwise``, in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return then(left, left, then, then), generate


@intrinsic  # type: ignore[untyped-decorator]
def sqrt(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{lanes.width}f64", arguments[0].type, arguments[0])

    return lanes(lanes), generate


def _define(operation: Any, instruction: str) -> None:
    def result(left: Any, right: Any) -> Any:
        return left if isinstance(left, Lanes) and right in (left, types.float64) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = signature.return_type.width
        return getattr(builder, instruction)(arguments[0], _spread(builder, arguments[1], width))

    type_callable(operation)(lambda _: result)
    lower_builtin(operation, Lanes, types.Any)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
