"""The kernels: layers exp(iβ ΣX) exp(-iγE) as in `passes`, and the Walsh transform.

A state is kept as two *planes*, u(y) = ψ(0y) and v(y) = ψ(1y). Without fields ψ(x) = ψ(~x), and
half is enough: u(y) = ψ(00y) and v(y) = ψ(01y). Mixing u with v then rotates qubit 1. Inverting y
in v gives ψ(01~y) = ψ(10y), and mixing again rotates qubit 0. The next layer starts from there, so
v stands for 01 before even layers and for 10 before odd ones.

A program holds a *tile*: all values of the `BITS` bits of y from bit `LOW` up, for 2**`OTHERS`
values of the other bits and the row. If that is all of y, one launch can run many layers.
Otherwise a layer takes a launch for each range of bits, from the lowest up.
"""

import triton
import triton.language as tl

from annealearn.engines.state_vector.gpu import blocks


@triton.jit
def _tile(
    WIDTH: tl.constexpr, LOW: tl.constexpr, BITS: tl.constexpr, OTHERS: tl.constexpr
) -> tl.tuple:
    """Each entry's row (1, 2**OTHERS) and place (2**BITS, 2**OTHERS) in rows of 2**WIDTH."""
    other = tl.program_id(0).to(tl.int64) * (1 << OTHERS) + tl.arange(0, 1 << OTHERS)[None, :]
    above = other // (1 << LOW) % (1 << (WIDTH - LOW - BITS))
    turned = tl.arange(0, 1 << BITS)[:, None].to(tl.int64)
    place = above * (1 << (LOW + BITS)) + turned * (1 << LOW) + other % (1 << LOW)
    return other // (1 << (WIDTH - BITS)), place


@triton.jit
def _load(at: tl.tensor, mask: tl.tensor, other: tl.tensor) -> tl.tensor:
    return tl.load(at, mask, other).reshape(at.numel)


@triton.jit
def _store(at: tl.tensor, x: tl.tensor, mask: tl.tensor) -> None:
    tl.store(at, x.reshape(at.shape), mask)


@triton.jit
def _load_state(at: tl.tensor, mask: tl.tensor, PLANE: tl.constexpr) -> tl.tuple:
    """Where the mask is off it is all ones, which is |+> but for its length."""
    u_real, u_imag = _load(at, mask, 1.0), _load(at + 2 * PLANE, mask, 0.0)
    return u_real, u_imag, _load(at + PLANE, mask, 1.0), _load(at + 3 * PLANE, mask, 0.0)


@triton.jit
def _store_state(at: tl.tensor, state: tl.tuple, mask: tl.tensor, PLANE: tl.constexpr) -> None:
    for k in tl.static_range(4):
        _store(at + (k // 2 + k % 2 * 2) * PLANE, state[k], mask)


@triton.jit
def _rotate_state(
    state: tl.tuple,
    t: tl.tensor,
    BITS: tl.constexpr,
    HELD: tl.constexpr,
    MIRRORED: tl.constexpr,
    OPENS: tl.constexpr,
    CLOSES: tl.constexpr,
) -> tl.tuple:
    if OPENS:
        state = blocks.mix(state, t)
    u = blocks.rotate(state[0], state[1], t, BITS, HELD, False)
    v = blocks.rotate(state[2], state[3], t, BITS, HELD, MIRRORED)
    state = u[0], u[1], v[0], v[1]
    if MIRRORED and CLOSES:
        state = blocks.mix(state, t)
    return state


@triton.jit(do_not_specialize=["rows", "first", "last", "finishes"])
def sweep(
    states: tl.tensor,
    adjoints: tl.tensor,
    energies: tl.tensor,
    out: tl.tensor,
    layers: tl.tensor,
    rows: tl.tensor,
    first: tl.tensor,
    last: tl.tensor,
    finishes: tl.tensor,
    MIRRORED: tl.constexpr,
    BACK: tl.constexpr,
    WIDTH: tl.constexpr,
    LOW: tl.constexpr,
    BITS: tl.constexpr,
    OTHERS: tl.constexpr,
    HELD: tl.constexpr,
) -> None:
    """Run this pass of `layers[first:last]`, which are (-γ / 2π, tan β, scale, weight).

    `states` and `adjoints` are (rows, real or imaginary, u or v, 2**WIDTH). `energies` and `out`
    are (rows, outcomes). Layer 0 starts from |+>. A launch that `finishes` writes |ψ|² to `out`
    and leaves the state unwritten. Those add up to 1 if the tile holds whole rows.

    Going `BACK`, the layers act on λ in `adjoints` too, and each adds weight · Im(λ* ψ) to `out`.
    """
    PLANE: tl.constexpr = 1 << WIDTH
    OUTCOMES: tl.constexpr = PLANE << (1 + MIRRORED)
    OPENS: tl.constexpr = LOW == 0
    CLOSES: tl.constexpr = LOW + BITS == WIDTH
    row, y = _tile(WIDTH, LOW, BITS, OTHERS)
    live, at, u = row < rows, row * (4 * PLANE) + y, row * OUTCOMES + y
    # The outcomes that v stands for now, and after one more layer.
    odd = (first % 2).to(tl.int64) * MIRRORED
    v, w = u + (1 + odd) * PLANE, u + (2 - odd) * PLANE

    psi = _load_state(states + at, row < tl.where(first + LOW > 0, rows, 0), PLANE)
    if OPENS:
        E_u, E_v = _load(energies + u, live, 0.0), _load(energies + v, live, 0.0)
        if MIRRORED:
            E_w = _load(energies + w, live, 0.0)
    if BACK:
        lam = _load_state(adjoints + at, live, PLANE)
        if CLOSES:
            sum_u, sum_v = _load(out + u, live, 0.0), _load(out + v, live, 0.0)
            if MIRRORED:
                sum_w = _load(out + w, live, 0.0)

    for k in range(first, last):
        layer = layers + 4 * k
        t = tl.load(layer + 1)
        if OPENS:
            turns, scale = tl.load(layer), tl.load(layer + 2)
            of_u, of_v = blocks.cos_sin(turns * E_u, scale), blocks.cos_sin(turns * E_v, scale)
            psi = blocks.times(psi, of_u, of_v)
            if BACK:
                lam = blocks.times(lam, of_u, of_v)
            if MIRRORED:
                E_v, E_w = E_w, E_v
        psi = _rotate_state(psi, t, BITS, HELD, MIRRORED, OPENS, CLOSES)
        if BACK:
            lam = _rotate_state(lam, t, BITS, HELD, MIRRORED, OPENS, CLOSES)
            if CLOSES:
                if MIRRORED:
                    sum_v, sum_w = sum_w, sum_v
                weight = tl.load(layer + 3)
                sum_u += weight * (lam[0] * psi[1] - lam[1] * psi[0])
                sum_v += weight * (lam[2] * psi[3] - lam[3] * psi[2])

    odd = (last % 2).to(tl.int64) * MIRRORED
    v, w = u + (1 + odd) * PLANE, u + (2 - odd) * PLANE
    if BACK and CLOSES:
        _store(out + u, sum_u, live)
        _store(out + v, sum_v, live)
        if MIRRORED:
            _store(out + w, sum_w, live)
    if finishes == 0:
        _store_state(states + at, psi, live, PLANE)
        if BACK:
            _store_state(adjoints + at, lam, live, PLANE)
    elif CLOSES and not BACK:
        p_u, p_v = psi[0] * psi[0] + psi[1] * psi[1], psi[2] * psi[2] + psi[3] * psi[3]
        if OPENS:
            gain = 1 / ((1 + MIRRORED) * blocks.add_pairs(p_u + p_v, 1, BITS, HELD))
            p_u, p_v = gain * p_u, gain * p_v
        _store(out + u, p_u, live)
        _store(out + v, p_v, live)
        if MIRRORED:
            _store(out + (u ^ (OUTCOMES - 1)), p_u, live)
            _store(out + (v ^ (OUTCOMES - 1)), p_v, live)


@triton.jit(do_not_specialize=["rows"])
def walsh(
    table: tl.tensor,
    rows: tl.tensor,
    WIDTH: tl.constexpr,
    LOW: tl.constexpr,
    BITS: tl.constexpr,
    OTHERS: tl.constexpr,
    HELD: tl.constexpr,
) -> None:
    """One pass of the Walsh transform of each row of `table` (rows, 2**WIDTH), in place."""
    row, x = _tile(WIDTH, LOW, BITS, OTHERS)
    at, live = table + row * (1 << WIDTH) + x, row < rows
    _store(at, blocks.add_pairs(_load(at, live, 0.0), -1, BITS, HELD), live)
