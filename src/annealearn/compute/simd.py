"""A SIMD vector type for Numba. LLVM lowers it to AVX2, AVX-512 or NEON.

Vectors support ``+``, ``-``, ``*`` and ``/``, and ``a + b * c`` becomes one fused multiply-add.
Memory is reached through raw pointers, with no bounds checks.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"
# An intrinsic's parameters are Numba types and its body emits LLVM code: neither has static types.

import operator
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import DTypeLike

from annealearn.aliases import Array

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = llvmlite.binding.get_host_cpu_features().flatten()
# NEON has twice as many registers as AVX2 at half the width, so pairs of them serve as one.
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32
CACHE_LINE = 64
_IS_ZEN_3 = (config.CPU_NAME or llvmlite.binding.get_host_cpu_name()) == "znver3"

# Type aliases for the annotations of compiled code.
Vector = Any
Pointer = Any

_INT32 = ir.IntType(32)


def lane_count(dtype: DTypeLike) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def aligned_empty(size: int, dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    nbytes = size * np.dtype(dtype).itemsize
    raw = np.empty(nbytes + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + nbytes].view(dtype)


class VectorType(types.Type):
    def __init__(self, dtype):
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        element = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.llvm = ir.VectorType(element, self.lanes)
        super().__init__(f"Vector({dtype} x {self.lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager, vector):
        super().__init__(manager, vector, vector.llvm)


class _Arithmetic(AbstractTemplate):
    def generic(self, args, keywords):
        if len(args) == 2 and isinstance(args[0], VectorType) and args[0] == args[1]:
            return args[0](*args)
        return None


def _define(operation, instruction):
    infer_global(operation)(type(f"Vector_{instruction}", (_Arithmetic,), {}))

    @lower_builtin(operation, VectorType, VectorType)
    def emit(context, builder, signature, args):
        return getattr(builder, instruction)(*args, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _shuffle(builder, vector, order):
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


def _address(builder, base, offset, vector):
    return builder.bitcast(builder.gep(base, [offset]), vector.llvm.as_pointer())


def _elementwise(name, *vectors):
    def emit(context, builder, signature, args):
        suffix = f"v{vectors[0].lanes}f{vectors[0].dtype.bitwidth}"
        kind = ir.FunctionType(vectors[0].llvm, [vector.llvm for vector in vectors])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return builder.call(function, args)

    return vectors[0](*vectors), emit


@intrinsic
def rint(typing, vector):
    return _elementwise("rint", vector)


@intrinsic
def sqrt(typing, vector):
    return _elementwise("sqrt", vector)


@intrinsic
def multiply_add(typing, a, b, c):
    """``a * b + c``. Where `c` is a product too, this settles which of the two is rounded."""
    return _elementwise("fmuladd", a, b, c)


@intrinsic
def last_product(typing, a, b):
    """``a * b``, for a sum that is then stored.

    On Zen 3 a store takes the turn of a fused multiply-add, but runs beside a plain product and
    sum. So there this product is not fused.
    """

    def emit(context, builder, signature, args):
        return builder.fmul(*args, flags=[] if _IS_ZEN_3 and a.lanes <= 8 else ["contract"])

    return a(a, b), emit


@intrinsic
def pointer(typing, array):
    """The start of a contiguous array, which the kernel's caller must keep alive."""

    def emit(context, builder, signature, args):
        return context.make_array(array)(context, builder, args[0]).data

    return (types.CPointer(array.dtype)(array), emit) if array.is_c_contig else None


@intrinsic
def next_cache_line(typing, base):
    """The first pointer from `base` on that starts a cache line."""

    def emit(context, builder, signature, args):
        address = builder.ptrtoint(args[0], cgutils.intp_t)
        gap = builder.and_(builder.neg(address), address.type(CACHE_LINE - 1))
        return builder.gep(args[0], [builder.udiv(gap, address.type(base.dtype.bitwidth // 8))])

    return base(base), emit


@intrinsic(prefer_literal=True)
def stack_integers(typing, count):
    """Room for a constant number of integers, until the kernel returns."""

    def emit(context, builder, signature, args):
        return cgutils.alloca_once(builder, ir.IntType(64), size=count.literal_value)

    is_constant = isinstance(count, types.IntegerLiteral)
    return (types.CPointer(types.int64)(count), emit) if is_constant else None


@intrinsic
def advance(typing, base, offset):
    """The pointer to ``base[offset]``."""

    def emit(context, builder, signature, args):
        return builder.gep(args[0], [args[1]])

    return base(base, types.intp), emit


@intrinsic
def lanes(typing, like):
    """How many numbers a vector of this pointer's or vector's precision holds."""

    def emit(context, builder, signature, args):
        return context.get_constant(types.intp, VectorType(like.dtype).lanes)

    return types.intp(like), emit


@intrinsic
def load(typing, base, offset):
    """The vector that starts at ``base[offset]``."""
    vector = VectorType(base.dtype)

    def emit(context, builder, signature, args):
        return builder.load(_address(builder, args[0], args[1], vector), align=4, typ=vector.llvm)

    return vector(base, types.intp), emit


@intrinsic
def store(typing, base, offset, vector):
    def emit(context, builder, signature, args):
        builder.store(args[2], _address(builder, args[0], args[1], vector), align=4)

    return types.void(base, types.intp, VectorType(base.dtype)), emit


@intrinsic
def prefetch(typing, base, offset):
    """Ask for ``base[offset]`` to be brought into the L2 cache. Never faults."""

    def emit(context, builder, signature, args):
        address = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])

    return types.void(base, types.intp), emit


@intrinsic
def splat(typing, like, value):
    """`value` in every lane, in the precision of the pointer or vector `like`."""
    vector = VectorType(like.dtype)

    def emit(context, builder, signature, args):
        first = builder.insert_element(vector.llvm(ir.Undefined), args[1], _INT32(0))
        return _shuffle(builder, first, [0] * vector.lanes)

    return vector(like, like.dtype), emit


@intrinsic(prefer_literal=True)
def swap_lanes(typing, vector, mask):
    """Exchange lanes ``i`` and ``i ^ mask``, for a constant mask. -1 reverses the lanes."""

    def emit(context, builder, signature, args):
        order = [(i ^ mask.literal_value) % vector.lanes for i in range(vector.lanes)]
        return _shuffle(builder, args[0], order)

    return (vector(vector, mask), emit) if isinstance(mask, types.IntegerLiteral) else None


@intrinsic(prefer_literal=True)
def lane_signs(typing, vector, mask):
    """-1 in each lane ``i`` where ``i & mask`` has an odd number of bits, else +1."""

    def emit(context, builder, signature, args):
        bits = [(i & mask.literal_value).bit_count() for i in range(vector.lanes)]
        return vector.llvm([(-1.0) ** count for count in bits])

    return (vector(vector, mask), emit) if isinstance(mask, types.IntegerLiteral) else None


@intrinsic
def lane_sum(typing, vector):
    """The sum of the lanes, added pairwise in a fixed order."""

    def emit(context, builder, signature, args):
        total, width = args[0], vector.lanes
        while width := width // 2:
            halves = (list(range(width)), list(range(width, 2 * width)))
            total = builder.fadd(*(_shuffle(builder, total, half) for half in halves))
        return builder.extract_element(total, _INT32(0))

    return vector.dtype(vector), emit


@intrinsic
def count_bits(typing, value):
    def emit(context, builder, signature, args):
        return builder.ctpop(args[0])

    return types.intp(types.intp), emit


def polynomial(single: list[float], double: list[float]) -> Any:
    """A vector function from its coefficients in each precision, the constant term first."""

    def define(typing, vector):
        def emit(context, builder, signature, args):
            coefficients = single if vector.dtype.bitwidth == 32 else double
            *lower, total = (vector.llvm([float(c)] * vector.lanes) for c in coefficients)
            for term in reversed(lower):
                product = builder.fmul(total, args[0], flags=["contract"])
                total = builder.fadd(product, term, flags=["contract"])
            return total

        return vector(vector), emit

    return intrinsic(define)
