"""What the GPU kernels compile to for an H100. It needs Triton, and no card.

python -m benchmarks.gpu_compiled
"""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

from annealearn.engines.state_vector.gpu import kernels, tiles
from benchmarks.timing import print_header, print_row

# Qubits, bytes in a number, mirrored, and whether it is the way back of a gradient.
CASES = [
    *((qubits, 4, False, False) for qubits in (8, 12, 14, 20)),
    (14, 4, True, False),
    *((qubits, 4, False, True) for qubits in (8, 12, 13)),
    (13, 4, True, True),
    *((qubits, 8, False, False) for qubits in (8, 13)),
    (13, 8, True, False),
    (12, 8, False, True),
]
_NUMBERS = ("rows", "first", "last", "finishes")
_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?([A-Z]\w+)(.*?) *;")


def for_sm_90(kernel, each, itemsize, **constants):
    """As a launch of the pass `each` would compile it, on tensors that are aligned."""
    constants |= each._asdict()
    names = kernel.arg_names
    tensors = [name for name in names if name not in (*constants, *_NUMBERS)]
    signature = dict.fromkeys(names, "i32") | dict.fromkeys(constants, "constexpr")
    signature |= dict.fromkeys(tensors, f"*fp{8 * itemsize}")
    aligned = {(names.index(name),): [["tt.divisibility", 16]] for name in tensors}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", 90, 32), each.options)


def sweeps(qubits, itemsize, mirrored, is_back):
    for each in tiles.passes(qubits - 1 - mirrored, itemsize, 1 + is_back, mirrored):
        yield each, for_sm_90(kernels.sweep, each, itemsize, MIRRORED=int(mirrored), BACK=is_back)


def disassembled(compiled):
    """A thread's registers, its bytes of stack, and a count of the instructions in its loop."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.cubin")).write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-sass", "-res-usage", path]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    code = [(int(at, 16), name, rest) for at, name, rest in _INSTRUCTION.findall(text)]
    jumps = [range(int(rest.split()[-1], 16), at + 1) for at, name, rest in code if name == "BRA"]
    loop = max(jumps, key=len)
    registers, stack = map(int, re.search(r"REG:(\d+) STACK:(\d+)", text).groups())
    return registers, stack, Counter(name for at, name, _ in code if at in loop)


def main():
    kinds = {
        "Arithmetic": ("FFMA", "FMUL", "FADD", "FRND", "DFMA", "DMUL", "DADD"),
        "Shared memory": ("LDS", "STS", "LDSM", "STSM"),
        "Barriers": ("BAR",),
        "Shuffles": ("SHFL",),
        "Spills": ("LDL", "STL"),
    }
    print(f"Triton {triton.__version__}. Instructions are a thread's, for one layer.")
    print_header("Kernel", "Threads", "Registers", "Stack bytes", "Instructions", *kinds)
    for qubits, itemsize, mirrored, is_back in CASES:
        for each, compiled in sweeps(qubits, itemsize, mirrored, is_back):
            name = f"{qubits} qubits, float{8 * itemsize}" + ", no fields" * mirrored
            name += ", back" * is_back + ", later pass" * (each.LOW > 0)
            registers, stack, loop = disassembled(compiled)
            counts = (sum(loop[x] for x in names) for names in kinds.values())
            print_row(name, 32 * each.options["num_warps"], registers, stack, loop.total(), *counts)


if __name__ == "__main__":
    main()
