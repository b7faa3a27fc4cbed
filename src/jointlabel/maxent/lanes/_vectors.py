"""A number type for kernels that holds one float for each of 16 rows.

Sums over label sets jump about in memory, so a compiler cannot vectorise them within one row. Every
row jumps alike, though. With rows side by side in arrays of shape (any, 16), each step is a few
vector instructions. Lanes never mix, so a row's result does not depend on its neighbours.

Vectors take ``+ - * /`` with each other and with plain numbers. LLVM fits them to the processor.
"""

import math
import operator
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# Numba's annotations take an intrinsic's typing context for an argument of the call.
intrinsic: Any = extending.intrinsic
N_LANES = 16
# A vector, in annotations. It exists only in compiled code.
Lanes: TypeAlias = Any


class Vector(types.Type):
    """Numba's type for ``N_LANES`` floats."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, N_LANES))


def _lanewise(n_arguments: int, build: Callable[..., ir.Value], *functions: Any) -> Any:
    """Teach Numba ``functions`` of vectors and numbers, whose code ``build`` writes."""

    def result_type(*kinds: types.Type) -> Vector | None:
        vectors = {kind for kind in kinds if not isinstance(kind, types.Number)}
        return vector if len(vectors) == 1 and isinstance(vector := vectors.pop(), Vector) else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pairs = zip(signature.args, values, strict=True)
        return build(
            builder, *(_spread(context, builder, signature.return_type, *p) for p in pairs)
        )

    typers: dict[int, Callable[..., Vector | None]] = {
        1: lambda a: result_type(a),
        2: lambda a, b: result_type(a, b),
        4: lambda a, b, c, d: result_type(a, b, c, d),
    }
    for function in functions:
        type_callable(function)(lambda _: typers[n_arguments])
        for place in range(n_arguments):
            kinds = [*[types.Number] * place, Vector, *[types.Any] * (n_arguments - place - 1)]
            lower_builtin(function, *kinds)(lower)
    return functions[0]


def _spread(context: Any, builder: ir.IRBuilder, vector: Vector, kind: Any, value: Any) -> ir.Value:
    """Return a vector as it is, and a number in every lane."""
    if isinstance(kind, Vector):
        return value
    blank = context.get_value_type(vector)(ir.Undefined)
    number = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), N_LANES)(None))


def _call(name: str, builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    full_name = f"llvm.{name}.v{N_LANES}{x.type.element.intrinsic_name}"
    kind = ir.FunctionType(x.type, [x.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [x])


def _exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Write e^x as 2^n e^r, with a Taylor series for the small r. The result must fit its type."""
    single = isinstance(x.type.element, ir.FloatType)
    n_bits, n_fraction_bits, bias, degree = (32, 23, 127, 6) if single else (64, 52, 1023, 12)
    integers = ir.VectorType(ir.IntType(n_bits), N_LANES)
    power = _call("rint", builder, builder.fmul(x, x.type(1 / math.log(2))))
    rest = builder.fsub(x, builder.fmul(power, x.type(math.log(2)), flags=_FUSED), flags=_FUSED)
    series = x.type(1 / math.factorial(degree))
    for order in reversed(range(degree)):
        product = builder.fmul(series, rest, flags=_FUSED)
        series = builder.fadd(product, x.type(1 / math.factorial(order)), flags=_FUSED)
    # Adding 2^n_fraction_bits leaves a whole number in the lowest bits of a float.
    biased = builder.bitcast(builder.fadd(power, x.type(2.0**n_fraction_bits + bias)), integers)
    scale = builder.bitcast(builder.shl(biased, integers(n_fraction_bits)), x.type)
    return builder.fmul(series, scale)


def _if_less(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])


def _arithmetic(instruction: str) -> Callable[..., ir.Value]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED)


def _kernel_only(name: str) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        raise TypeError(f"{name} works only inside a compiled kernel.")

    function.__name__ = function.__qualname__ = name
    return function


_FUSED = ("contract",)
_lanewise(2, _arithmetic("fadd"), operator.add, operator.iadd)
_lanewise(2, _arithmetic("fsub"), operator.sub, operator.isub)
_lanewise(2, _arithmetic("fmul"), operator.mul, operator.imul)
_lanewise(2, _arithmetic("fdiv"), operator.truediv)
exp = _lanewise(1, _exp, _kernel_only("exp"))
log = _lanewise(1, lambda builder, x: _call("log", builder, x), _kernel_only("log"))
size = _lanewise(1, lambda builder, x: _call("fabs", builder, x), _kernel_only("size"))
# if_less(a, b, x, y) is x where a < b, and otherwise y. All three give their last argument for NaN.
if_less = _lanewise(4, _if_less, _kernel_only("if_less"))
lower = _lanewise(2, lambda builder, a, b: _if_less(builder, a, b, a, b), _kernel_only("lower"))
higher = _lanewise(2, lambda builder, a, b: _if_less(builder, b, a, a, b), _kernel_only("higher"))


def _row_pointer(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    kind, index_kind = signature.args[:2]
    data = context.make_array(kind)(context, builder, values[0]).data
    rows = builder.bitcast(data, context.get_value_type(Vector(kind.dtype)).as_pointer())
    return builder.gep(rows, [context.cast(builder, values[1], index_kind, types.intp)])


@intrinsic
def get(_: Any, array: types.Array, row: types.Integer) -> Any:
    """Return one row of a contiguous array (any, N_LANES)."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.load(_row_pointer(context, builder, signature, values), align=4)

    return Vector(array.dtype)(array, row), generate


@intrinsic
def put(_: Any, array: types.Array, row: types.Integer, value: types.Type) -> Any:
    """Write a vector, or one number in every lane, to a row of a contiguous array."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        vector = _spread(context, builder, Vector(array.dtype), value, values[2])
        builder.store(vector, _row_pointer(context, builder, signature, values), align=4)

    return types.none(array, row, value), generate


@intrinsic
def filled(_: Any, array: types.Array, value: types.Number) -> Any:
    """Return a vector of the array's precision, with one number in every lane."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return _spread(context, builder, signature.return_type, value, values[1])

    return Vector(array.dtype)(array, value), generate


def lane_arrays(dtype: type, *n_rows: int) -> list[np.ndarray]:
    """Return zeroed arrays (n, N_LANES), aligned so that no vector straddles two cache lines."""
    memory: np.ndarray = np.zeros((sum(n_rows) + 1) * N_LANES, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    rows = memory[start : start + sum(n_rows) * N_LANES].reshape(-1, N_LANES)
    return [rows[first:last] for first, last in pairwise(accumulate(n_rows, initial=0))]
