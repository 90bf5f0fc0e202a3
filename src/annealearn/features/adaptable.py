"""An encoder's draw of tiles, laid open for adapting to the labels."""

from collections.abc import Callable
from dataclasses import dataclass

from annealearn.aliases import Array, Floats, Integers
from annealearn.features.trainable import PullBack


@dataclass(frozen=True, eq=False)
class Adaptable:
    """Its functions act on the encoder itself.

    Attributes
    ----------
    varies : (columns,), 1 or 0
    standardised : gives rows as the readout may see them directly
    redraw : takes the columns' relevance, and each new tile's family. Equal arguments and
        seeds give equal tiles.
    inputs : as in `Trainable`, but pulled back to the gradient by the standardised rows
    keep : takes what was learned
    tiles : how many the encoder is to have in the end
    """

    varies: Floats
    standardised: Callable[[Array], Floats]
    redraw: Callable[[Floats, Integers, int], None]
    inputs: Callable[[Array], tuple[Floats, PullBack]]
    keep: Callable[["Adapted"], None]
    tiles: int


@dataclass(frozen=True, eq=False)
class Adapted:
    """What adapting learned, beyond the tiles themselves.

    Attributes
    ----------
    emphasis : (tiles,)
        The weight of each tile's features under the shared scale.
    direct : (columns,) or (0,)
        The same for each standardised column, if the readout is to see those too.
    importances : (columns,)
        The square of the fit's mean absolute slope along each standardised column, as a share.
    """

    emphasis: Floats
    direct: Floats
    importances: Floats
