"""Cosine and sine of a whole vector, to the rounding error of its precision."""

from math import factorial, tau

from numpy.polynomial import Polynomial

from annealearn.compute.jit import inline
from annealearn.compute.simd import Vector, polynomial, rint


def series(first_power: int, single_degree: int) -> tuple[list[float], list[float]]:
    """Coefficients in r² of cos(2πr), or of sin(2πr) / r, for |r| ≤ 1/2.

    float64 takes the Taylor series. float32 takes a shorter fit with the same constant term,
    so that small angles, the usual case, carry no bias.
    """
    powers = range(first_power, 30, 2)
    taylor = [(-1) ** (power // 2) * tau**power / factorial(power) for power in powers]
    tail = Polynomial(taylor[1:]).linspace(200, domain=(0, 0.25))
    fit = Polynomial.fit(*tail, single_degree - 1).convert()
    return [taylor[0], *fit.coef], taylor


_cosine = polynomial(*series(0, 6))
_sine_over_turns = polynomial(*series(1, 6))


@inline
def cos_sin(turns: Vector) -> tuple[Vector, Vector]:
    """cos(2π turns) and sin(2π turns)."""
    turns = turns - rint(turns)
    square = turns * turns
    return _cosine(square), turns * _sine_over_turns(square)
