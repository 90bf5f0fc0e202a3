"""An encoder's weights, laid open for gradient descent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from annealearn.aliases import Array, Floats
from annealearn.features import components

PullBack = Callable[[Floats], list[Floats]]
MOST_COMPONENTS = 256


@dataclass(frozen=True, eq=False)
class Trainable:
    """`inputs` is the encoder's own under the present `parameters`, which are changed in place.

    It also returns the map from a gradient by those inputs to the gradients by the parameters.
    `keep` writes the parameters into the encoder.
    """

    parameters: list[Floats]
    inputs: Callable[[Array], tuple[Floats, PullBack]]
    keep: Callable[[], None]


def half_whitening(X: Array, centre: components.Centre, gain: Floats, count: int) -> Floats:
    """(columns, components), after which a centred row has length about 1.

    Descent is slow along weak components if they keep their variance, and fits their noise if all
    are made equal.
    """
    axes, variances = components.principal_axes(X, lambda rows: centre(rows) * gain, count)
    return np.asarray(gain[:, None] * axes * variances**-0.25 / np.sqrt(np.sqrt(variances).sum()))
