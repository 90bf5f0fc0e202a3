"""A fitted encoder that a new fit leaves as it is."""

from typing import Any, Self

from numpy.typing import ArrayLike

from annealearn.aliases import Array
from annealearn.features.encoder import Encoder


class Frozen(Encoder):
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def fitted(self, X: Array, y: ArrayLike | None) -> Encoder:
        return self.encoder

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """None of its settings can be reached, since a change would have no effect."""
        return {"encoder": self.encoder}

    def set_params(self, **settings: Any) -> Self:
        if settings:
            raise ValueError(f"a frozen encoder keeps its settings, so {[*settings]} cannot change")
        return self

    def __sklearn_clone__(self) -> Self:
        return self
