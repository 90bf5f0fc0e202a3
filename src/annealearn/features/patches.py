"""Annealers slid over an image or a signal, with their distributions pooled over regions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from annealearn import checks
from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.jit import kernel
from annealearn.features.encoder import Encoder
from annealearn.features.tiles import Tiles
from annealearn.features.trainable import Trainable
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems

_PATCHES_TO_FIT = 100_000
# At one contrast, a patch keeps a little of its mean level, so that brightness is not lost.
_LEVEL_WEIGHT = 0.1


class Patches(Encoder):
    """Feeds every patch to the same tiles, and averages their distributions over a grid of regions.

    Parameters
    ----------
    shape : (length,), (height, width) or (height, width, channels)
        What a flat row holds, in C order. A signal with channels is (1, length, channels).
    tiles : Tiles
        Fitted on a sample of the training patches.
    size, stride : int
        The side of a patch, and the step between patches.
    regions : int
        How many along each axis. They overlap: a patch counts most where it is nearest the centre.
    padding : int
        How far patches may reach past the border, whose values are repeated.
    contrast : float, optional
        Brings patches to one contrast, sparing those whose variance is under this share of the
        data's. None leaves them as they are.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((10, 8 * 8))
    >>> encoder = Patches((8, 8), Tiles(n_tiles=2), size=3, regions=2).fit(images)
    >>> encoder.problems_per_row, encoder.pooled_per_row
    (72, 8)
    """

    def __init__(
        self,
        shape: Sequence[int],
        tiles: Tiles,
        *,
        size: int = 5,
        stride: int = 1,
        regions: int = 4,
        padding: int = 0,
        contrast: float | None = None,
    ) -> None:
        self.shape = shape
        self.tiles = tiles
        self.size = size
        self.stride = stride
        self.regions = regions
        self.padding = padding
        self.contrast = contrast

    def for_shots(self, shots: int | None) -> Self:
        self._checked_tiles().for_shots(shots)
        return self

    def fit(self, X: Array, y: ArrayLike | None = None) -> Self:
        self.variance_ = 1.0
        window = self._make_window()
        if X.shape[1] != math.prod(window.shape):
            raise ValueError(
                f"shape {tuple(self.shape)} needs rows of {math.prod(window.shape):,} values, "
                f"but X has {X.shape[1]:,} columns"
            )
        sample = window.sample(X)
        self.variance_ = float(sample.var(dtype=np.float64)) or 1.0
        self.window = self._make_window()
        self.tiles_: Tiles = clone(self._checked_tiles()).fit(self.window.cut(sample))
        return self

    @property
    def graph_(self) -> Graph:  # type: ignore[override]
        return self.tiles_.graph_

    @property
    def has_fields(self) -> bool:
        return self.tiles_.has_fields

    @property
    def problems_per_row(self) -> int:
        return len(self.window.pixels) * self.tiles_.problems_per_row

    @property
    def pooled_per_row(self) -> int:
        return int(self.window.pooling.shape[1]) * self.tiles_.problems_per_row

    def problems(self, X: Array) -> Problems:
        return self.tiles_.problems(self.window.cut(np.asarray(X)))

    def pool(self, values: Floats) -> Floats:
        positions, regions = self.window.pooling.shape
        each = np.ascontiguousarray(values).reshape(
            len(values) // self.problems_per_row, positions, -1
        )
        pooled = np.zeros((len(each), regions, each.shape[2]))
        _pool(each, self.window.pooling, pooled)
        return pooled.reshape(-1, values.shape[1])

    def unpool(self, cotangents: Floats) -> Floats:
        rows, regions = len(cotangents) // self.pooled_per_row, self.window.pooling.shape[1]
        spread = self.window.pooling @ cotangents.reshape(rows, regions, -1)
        return np.asarray(spread).reshape(-1, cotangents.shape[1])

    def trainable(self, X: Array) -> Trainable:
        tiles = self.tiles_.trainable(self.window.cut(self.window.sample(X)))
        return replace(tiles, inputs=lambda rows: tiles.inputs(self.window.cut(rows)))

    @cached_property
    def window(self) -> _Window:
        return self._make_window()

    def _checked_tiles(self) -> Tiles:
        if not isinstance(self.tiles, Tiles):
            raise TypeError(f"tiles must be a Tiles, got {self.tiles!r}")
        return self.tiles

    def _make_window(self) -> _Window:
        height, width, channels = image_dimensions(self.shape)
        for name in ("size", "stride", "regions"):
            checks.whole(name, getattr(self, name))
        checks.whole("padding", self.padding, least=0, most=self.size - 1)
        (down, vertical), (across, horizontal) = self._axis(height), self._axis(width)
        pixels = down[:, None, :, None] * width + across[None, :, None, :]
        pixels = pixels[..., None] * channels + np.arange(channels)
        window = _Window(
            (height, width, channels),
            pixels.reshape(len(down) * len(across), -1),
            np.kron(vertical, horizontal).astype(np.float64),
        )
        if self.contrast is None:
            return window
        floor = checks.positive("contrast", self.contrast) * self.variance_
        return replace(
            window, variance_floor=floor, level_gain=_LEVEL_WEIGHT / math.sqrt(self.variance_)
        )

    def _axis(self, length: int) -> tuple[Integers, Floats]:
        """Each position's pixels along one axis, and its weight in each region."""
        if length == 1:
            return np.zeros((1, 1), np.int64), np.ones((1, 1))
        room = length + 2 * self.padding - self.size
        if room < 0:
            raise ValueError(f"size={self.size} is larger than shape {tuple(self.shape)}")
        starts = np.arange(room % self.stride // 2, room + 1, self.stride) - self.padding
        regions = min(self.regions, starts.size)
        place = ((np.arange(starts.size) + 0.5) * regions / starts.size - 0.5).clip(0, regions - 1)
        weights = (1 - abs(place[:, None] - np.arange(regions))).clip(0)
        pixels = (starts[:, None] + np.arange(self.size)).clip(0, length - 1)
        return pixels, weights / weights.sum(axis=0)


def image_dimensions(shape: Sequence[int]) -> tuple[int, int, int]:
    """(height, width, channels)."""
    if np.ndim(shape) != 1 or not 1 <= len(shape) <= 3:
        raise ValueError(
            f"shape must be (length,), (height, width) or (height, width, channels), got {shape!r}"
        )
    sides = [checks.whole("each side of shape", side) for side in shape]
    height, width, channels = [1, *sides, 1] if len(sides) == 1 else [*sides, 1][:3]
    return height, width, channels


@dataclass(frozen=True, eq=False)
class _Window:
    shape: tuple[int, int, int]
    pixels: Integers  # (positions, values in a patch): their columns in a row
    pooling: Floats  # (positions, regions)
    variance_floor: float = 0.0  # 0 leaves the contrast alone
    level_gain: float = 1.0

    def sample(self, rows: Array) -> Array:
        """Enough of the rows to fit tiles on their patches."""
        patches = min(_PATCHES_TO_FIT, 2**24 // self.pixels.shape[1])
        return rows[:: -(-len(rows) // max(patches // len(self.pixels), 1))]

    def cut(self, rows: Array) -> Floats:
        if rows.shape[1] != math.prod(self.shape):
            raise ValueError(f"expected {math.prod(self.shape)} columns, got {rows.shape[1]}")
        patches = np.empty((len(rows), *self.pixels.shape))
        values = np.require(rows, np.float64, ["C", "W"])
        _cut(values, self.pixels, self.variance_floor, self.level_gain, patches)
        return patches.reshape(-1, self.pixels.shape[1])


@kernel
def _cut(
    rows: Floats, pixels: Integers, variance_floor: float, level_gain: float, out: Floats
) -> None:
    size = pixels.shape[1]
    for row in range(len(rows)):
        for position in range(len(pixels)):
            patch, total, squares = out[row, position], 0.0, 0.0
            for k in range(size):
                patch[k] = rows[row, np.uint64(pixels[position, k])]
                total += patch[k]
                squares += (patch[k] - patch[0]) ** 2
            if variance_floor:
                mean = total / size
                gain = 1 / np.sqrt(squares / size - (mean - patch[0]) ** 2 + variance_floor)
                for k in range(size):
                    patch[k] = (patch[k] - mean) * gain + mean * level_gain


@kernel
def _pool(values: Floats, weights: Floats, pooled: Floats) -> None:
    for row in range(len(values)):
        for position in range(weights.shape[0]):
            for region in range(weights.shape[1]):
                weight = weights[position, region]
                if weight:
                    source, target = values[row, position], pooled[row, region]
                    for k in range(target.size):
                        target[k] += weight * source[k]
