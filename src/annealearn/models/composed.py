"""What the three estimators share: their parts, and how missing parts are filled in."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from annealearn.annealers.base import Annealer
from annealearn.annealers.simulator.annealer import Simulator
from annealearn.features.encoder import Encoder
from annealearn.features.tiles import Tiles


class Composed(BaseEstimator):
    """A part left as None has a default, which `set_params` can reach into all the same."""

    def default_parts(self) -> dict[str, Any]:
        return {"encoder": Tiles(), "annealer": Simulator()}

    def part(self, name: str) -> Any:
        """An unfitted copy of the named part."""
        given = getattr(self, name)
        kind = {"encoder": Encoder, "annealer": Annealer}.get(name, BaseEstimator)
        if given is not None and not isinstance(given, kind) and not hasattr(given, "get_params"):
            raise TypeError(f"{name} must be like {self.default_parts()[name]!r}, got {given!r}")
        return self.default_parts()[name] if given is None else clone(given)

    def set_params(self, **params: Any) -> Self:
        for name, default in self.default_parts().items():
            is_reached = any(key.startswith(f"{name}__") for key in params)
            if is_reached and params.get(name, getattr(self, name)) is None:
                params[name] = default
        super().set_params(**params)
        return self


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1, dtype=np.int64))
