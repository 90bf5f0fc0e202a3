"""Adam, with weight decay apart from the gradient (Loshchilov and Hutter, 2019)."""

import numpy as np

from annealearn.aliases import Floats

_MEMORY, _MEMORY_OF_SQUARES = 0.9, 0.99


class Adam:
    """Changes the parameters in place. Each has a rate of its own, and only matrices decay."""

    def __init__(self, parameters: list[Floats], rates: list[float], decay: float) -> None:
        self._parameters, self._rates, self._decay, self._steps = parameters, rates, decay, 0
        self._moments = [np.zeros((2, *each.shape)) for each in parameters]

    def step(self, gradients: list[Floats], share: float) -> None:
        self._steps += 1
        correction = (1 - _MEMORY_OF_SQUARES**self._steps) ** 0.5 / (1 - _MEMORY**self._steps)
        for values, gradient, (mean, square), rate in zip(
            self._parameters, gradients, self._moments, self._rates, strict=True
        ):
            mean += (1 - _MEMORY) * (gradient - mean)
            square += (1 - _MEMORY_OF_SQUARES) * (gradient**2 - square)
            if values.ndim > 1:
                values *= np.exp(-share * rate * self._decay)
            values -= share * rate * correction * mean / (np.sqrt(square) + 1e-10)
