"""What the kernels do to a tile while it is in registers.

A *block* holds one number for each entry of a tile. The high `BITS` bits of its index are the
qubits to turn, and the low ones count rows or other qubits. Triton deals a block's entries to the
threads in turn, so the top `HELD` bits vary within one thread, and turning them moves no data.
`_cycle` then brings the next bits to the top, which is the only exchange between threads.

A *state* is a tuple of blocks: the real and imaginary parts of u, then those of v (see `kernels`).
"""

import triton
import triton.language as tl

from annealearn.compute.trig import series

_COSINE_32, _COSINE_64 = (tl.constexpr(tuple(map(float, x[::-1]))) for x in series(0, 6))
_SINE_32, _SINE_64 = (tl.constexpr(tuple(map(float, x[::-1]))) for x in series(1, 6))


@triton.jit
def _polynomial(x: tl.tensor, COEFFICIENTS: tl.constexpr) -> tl.tensor:
    """The highest power comes first."""
    total = tl.full(x.shape, COEFFICIENTS[0], x.dtype)
    for k in tl.static_range(1, len(COEFFICIENTS)):
        total = tl.fma(total, x, tl.full(x.shape, COEFFICIENTS[k], x.dtype))
    return total


@triton.jit
def cos_sin(turns: tl.tensor, scale: tl.tensor) -> tl.tuple:
    """`compute.trig.cos_sin`, times a scale. The card's own are less exact, or use a stack."""
    turns -= tl.floor(turns + 0.5)
    square = turns * turns
    if turns.dtype == tl.float32:
        cos, sin = _polynomial(square, _COSINE_32.value), _polynomial(square, _SINE_32.value)
    else:
        cos, sin = _polynomial(square, _COSINE_64.value), _polynomial(square, _SINE_64.value)
    return scale * cos, scale * turns * sin


@triton.jit
def times(state: tl.tuple, of_u: tl.tuple, of_v: tl.tuple) -> tl.tuple:
    """u and v, each multiplied by a complex factor."""
    return (
        tl.fma(state[0], of_u[0], state[1] * of_u[1] * -1),
        tl.fma(state[0], of_u[1], state[1] * of_u[0]),
        tl.fma(state[2], of_v[0], state[3] * of_v[1] * -1),
        tl.fma(state[2], of_v[1], state[3] * of_v[0]),
    )


@triton.jit
def mix(pair: tl.tuple, t: tl.tensor) -> tl.tuple:
    """(a + i t b, b + i t a), which is exp(iβX) / cos β for t = tan β."""
    a_real, a_imag, b_real, b_imag = pair
    plus, minus = tl.broadcast_to(t, a_real.shape), tl.broadcast_to(-t, a_real.shape)
    return (
        tl.fma(minus, b_imag, a_real),
        tl.fma(plus, b_real, a_imag),
        tl.fma(minus, a_imag, b_real),
        tl.fma(plus, a_real, b_imag),
    )


@triton.jit
def _halves(x: tl.tensor, BIT: tl.constexpr) -> tl.tuple:
    """The entries where a bit, counted from the top, is 0 and where it is 1."""
    return tl.split(x.reshape(1 << BIT, 2, x.numel >> (BIT + 1)).permute(0, 2, 1))


@triton.jit
def _whole(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """The inverse of `_halves`."""
    return tl.join(a, b).permute(0, 2, 1).reshape(2 * a.numel)


@triton.jit
def _cycle(x: tl.tensor, BIT: tl.constexpr, BITS: tl.constexpr, HELD: tl.constexpr) -> tl.tensor:
    """Once every held bit is turned, or the last one, move those below the rest of the `BITS`."""
    DONE: tl.constexpr = BIT % HELD + 1
    if BITS > HELD and (DONE == HELD or BIT + 1 == BITS):
        parts = x.reshape(1 << DONE, 1 << (BITS - DONE), x.numel >> BITS)
        x = parts.permute(1, 0, 2).reshape(x.numel)
    return x


@triton.jit
def rotate(
    real: tl.tensor,
    imag: tl.tensor,
    t: tl.tensor,
    BITS: tl.constexpr,
    HELD: tl.constexpr,
    FLIP: tl.constexpr,
) -> tl.tuple:
    """`mix` on each of the qubits. `FLIP` also inverts them, which only renames registers."""
    for bit in tl.static_range(BITS):
        a_real, b_real = _halves(real, bit % HELD)
        a_imag, b_imag = _halves(imag, bit % HELD)
        a_real, a_imag, b_real, b_imag = mix((a_real, a_imag, b_real, b_imag), t)
        if FLIP:
            a_real, a_imag, b_real, b_imag = b_real, b_imag, a_real, a_imag
        real = _cycle(_whole(a_real, b_real), bit, BITS, HELD)
        imag = _cycle(_whole(a_imag, b_imag), bit, BITS, HELD)
    return real, imag


@triton.jit
def add_pairs(
    x: tl.tensor, SIGN: tl.constexpr, BITS: tl.constexpr, HELD: tl.constexpr
) -> tl.tensor:
    """(a + b, a + SIGN · b) on each of the qubits: the Walsh transform, or with +1 the total."""
    for bit in tl.static_range(BITS):
        a, b = _halves(x, bit % HELD)
        x = _cycle(_whole(a + b, a + SIGN * b), bit, BITS, HELD)
    return x
