"""Short vectors of floats that a kernel keeps in registers.

numba vectorises a sum only under fastmath, which gives up its order, and never keeps a tile of sums in registers.
These functions state the vectors outright, through numba's extension API. LLVM maps them to the SIMD of any processor.
They can be called only from kernels. `+`, `-`, `*`, `<` and `<=` work lane by lane, and spread a scalar on their right.
As with any index in numba, loads and stores are checked only under NUMBA_BOUNDSCHECK.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

# In single precision. It sets only how much work a kernel does at once, never the order of a sum.
LANES_PER_REGISTER = 16 if "+avx512f" in get_host_cpu_features() else 8

# numba's stubs give an intrinsic the type of the function that emits it, not the type that kernels see.
intrinsic: Any = extending.intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} lanes of {dtype}")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """Return `count` values of a C-ordered array, from the index `at` on. `count` is a constant power of two."""
    lanes = _Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=1)

    return lanes(array, at, count), emit


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write lanes to a C-ordered array, in its precision, from the index `at` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = _Lanes(array.dtype, lanes.count)
        value = _convert(context, builder, values[2], lanes, stored)
        builder.store(value, _address(context, builder, signature, values, stored), align=1)

    return types.none(array, at, lanes), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, value: Any, count: Any) -> Any:
    """Return `count` lanes that all hold a float."""
    return _operation(_Lanes(value, count.literal_value), (value, count), lambda builder, lanes, _: lanes)


@intrinsic
def widen(_: Any, lanes: Any) -> Any:
    """Return lanes in double precision."""
    return _operation(_Lanes(types.float64, lanes.count), (lanes,), lambda builder, wide: wide)


@intrinsic
def multiply_add(_: Any, lanes: Any, factor: Any, term: Any) -> Any:
    """Return `lanes * factor + term`, in one step where the processor has one."""
    return _operation(lanes, (lanes, factor, term), lambda builder, *values: _call(builder, "fmuladd", *values))


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    """Return the square roots."""
    return _operation(lanes, (lanes,), lambda builder, squares: _call(builder, "sqrt", squares))


@intrinsic
def lesser(_: Any, lanes: Any, other: Any) -> Any:
    """Return the lesser value in each lane."""
    return _operation(lanes, (lanes, other), _lesser)


@intrinsic
def finite(_: Any, lanes: Any) -> Any:
    """Return lanes with 0 in place of positive infinity and NaN."""

    def build(builder: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", values, values.type(math.inf)), values, values.type(None))

    return _operation(lanes, (lanes,), build)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes, added in a fixed order."""
    return lanes.dtype(lanes), lambda context, builder, signature, values: _fold(builder, ir.IRBuilder.fadd, *values)


@intrinsic
def least(_: Any, lanes: Any) -> Any:
    """Return the least of the lanes."""
    return lanes.dtype(lanes), lambda context, builder, signature, values: _fold(builder, _lesser, *values)


@intrinsic
def first_lane(_: Any, mask: Any) -> Any:
    """Return the first lane in a mask. A comparison gives its mask as an integer, with a bit for each lane."""
    return types.uint64(mask), lambda context, builder, signature, values: builder.cttz(*values, cgutils.false_bit)


@intrinsic
def count_lanes(_: Any, mask: Any) -> Any:
    """Return the number of lanes in a mask."""
    return types.int64(mask), lambda context, builder, signature, values: builder.ctpop(*values)


def _operation(lanes: _Lanes, operands: tuple[Any, ...], build: Callable[..., Any], result: Any = None) -> Any:
    """Return the signature and the code of `build`, applied to operands that are all converted to `lanes`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_convert(context, builder, value, kind, lanes) for value, kind in pairs))

    return (result or lanes)(*operands), emit


def _convert(context: Any, builder: Any, value: Any, kind: types.Type, lanes: _Lanes) -> Any:
    vector = context.get_value_type(lanes)
    if isinstance(kind, _Lanes):
        resize = builder.fpext if lanes.dtype == types.float64 else builder.fptrunc
        return value if kind == lanes else resize(value, vector)
    first = builder.insert_element(vector(None), context.cast(builder, value, kind, lanes.dtype), cgutils.int32_t(0))
    return _pick(builder, first, [0] * lanes.count)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: _Lanes) -> Any:
    kind, index_kinds = signature.args[:2]
    pairs = zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    indices = [context.cast(builder, index, index_kind, types.intp) for index, index_kind in pairs]
    array = context.make_array(kind)(context, builder, values[0])
    last = [*indices[:-1], builder.add(indices[-1], cgutils.intp_t(lanes.count - 1))]
    item, _ = (
        cgutils.get_item_pointer(context, builder, kind, array, at, boundscheck=context.enable_boundscheck)
        for at in (indices, last)
    )
    return builder.bitcast(item, context.get_value_type(lanes).as_pointer())


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, len(lanes))(list(lanes)))


def _fold(builder: Any, combine: Callable[..., Any], vector: Any) -> Any:
    while (count := vector.type.count) > 1:
        halves = _pick(builder, vector, range(count // 2)), _pick(builder, vector, range(count // 2, count))
        vector = combine(builder, *halves)
    return builder.extract_element(vector, cgutils.int32_t(0))


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _call(builder: Any, name: str, *values: Any) -> Any:
    vector = values[0].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * len(values)), name)
    return builder.call(function, values)


def _comparison(symbol: str) -> Callable[..., Any]:
    def build(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(symbol, left, right), ir.IntType(left.type.count))
        return builder.zext(bits, ir.IntType(64))

    return build


def _define(function: Callable[..., Any], build: Callable[..., Any], result: Any = None) -> None:
    @type_callable(function)
    def result_type(context: Any) -> Any:
        return lambda left, right: (result or left) if isinstance(left, _Lanes) else None

    @lower_builtin(function, _Lanes, types.Any)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _operation(signature.args[0], signature.args, build)[1](context, builder, signature, values)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.lt, _comparison("<"), types.uint64)
_define(operator.le, _comparison("<="), types.uint64)
