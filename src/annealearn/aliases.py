"""Short names for the kinds of array that the whole package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Complexes = NDArray[np.complex128]
Spins = NDArray[np.int8]
