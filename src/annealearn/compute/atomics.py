"""What compiled threads need in order to share counters."""

# mypy: disable-error-code="no-untyped-def"
# As in `simd`, an intrinsic has no static types.

import sys

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic
def atomic_add(typing, base, offset, amount):
    """Add to ``base[offset]`` and return what it held. Orders memory between threads."""

    def emit(context, builder, signature, args):
        return builder.atomic_rmw("add", builder.gep(args[0], [args[1]]), args[2], "acq_rel")

    return types.int64(types.CPointer(types.int64), types.intp, types.int64), emit


@intrinsic
def atomic_read(typing, base, offset):
    def emit(context, builder, signature, args):
        address = builder.gep(args[0], [args[1]])
        return builder.load_atomic(address, "acquire", 8, typ=ir.IntType(64))

    return types.int64(types.CPointer(types.int64), types.intp), emit


@intrinsic
def atomic_replace(typing, base, offset, expected, new):
    """Write `new` to ``base[offset]`` if it holds `expected`, and return whether it did."""

    def emit(context, builder, signature, args):
        address = builder.gep(args[0], [args[1]])
        found = builder.cmpxchg(address, args[2], args[3], "acq_rel", "acquire")
        return builder.extract_value(found, 1)

    return types.boolean(types.CPointer(types.int64), types.intp, types.int64, types.int64), emit


@intrinsic
def yield_processor(typing):
    """Let another thread have this core, if one is waiting for it."""

    def emit(context, builder, signature, args):
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), emit
