"""A Numba type for sixteen numbers that are loaded, combined and stored at once.

Each lane belongs to one target. Numba does not vectorise so short a loop by itself; LLVM maps this
type onto whichever vector registers the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16
# Numba's annotations count the typing context as an argument of every call.
intrinsic: Any = extending.intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    place = [context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, place)
    return builder.bitcast(pointer, context.get_value_type(_Lanes(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Return ``array[row, column:column + LANES]`` of a C-ordered array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_Lanes(array.dtype)(array, row, column), generate) if array.layout == "C" else None


@intrinsic
def load_bytes(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Return ``array[row, column:column + LANES]`` of a C-ordered int8 array, as float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        codes = builder.load(_address(context, builder, signature, arguments), align=1)
        return builder.sitofp(codes, context.get_value_type(signature.return_type))

    return (_Lanes(types.float32)(array, row, column), generate) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Set ``array[row, column:column + LANES]`` of a C-ordered array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, row, column, lanes), generate) if array.layout == "C" else None


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to bring ``array[row, column:column + LANES]`` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        address, flag = builder.bitcast(address, cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # Read, keep, data.

    return types.void(array, row, column), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Return ``number`` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in range(LANES):
            lanes = builder.insert_element(lanes, arguments[0], ir.IntType(32)(lane))
        return lanes

    return _Lanes(number)(number), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=("contract",))

        return left(left, right), generate

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
        if isinstance(left, _Lanes) and left == right:
            return lambda left, right: apply(left, right)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
