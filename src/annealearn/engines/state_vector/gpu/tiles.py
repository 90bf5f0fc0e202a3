"""How a row is cut into tiles that fit a program's registers, and the launch of a kernel on them."""

from typing import Any, NamedTuple

from torch import Tensor

from annealearn.engines.state_vector.gpu import kernels

WARP_BITS = 5
# 256 threads may have 255 registers each, which is all that a multiprocessor has.
LEAST_THREAD_BITS, MOST_THREAD_BITS = 7, 8
LEAST_RUN_BITS = 4  # neighbours in memory that a later pass reads together


class Pass(NamedTuple):
    """The constants of one launch, as `kernels` names them."""

    WIDTH: int
    LOW: int
    BITS: int
    OTHERS: int
    HELD: int

    @property
    def options(self) -> dict[str, Any]:
        """Products are fused only where that is written, so a row rounds alike in any register."""
        warps = 1 << max(self.BITS + self.OTHERS - self.HELD - WARP_BITS, 0)
        return {"num_warps": warps, "enable_fp_fusion": False}

    def launch(self, kernel: Any, rows: int, *arguments: Any, **constants: Any) -> None:
        tiles = -(-(rows << (self.WIDTH - self.BITS)) >> self.OTHERS)
        kernel[(tiles,)](*arguments, **constants, **self._asdict(), **self.options)


def passes(width: int, itemsize: int, states: int = 1, mirrored: bool = False) -> list[Pass]:
    """Over rows of 2**width. A thread keeps the states in 64 registers, whatever their precision."""
    held = 4 - (itemsize == 8) - (states == 2)
    # Or in 128, if a row then stays on the chip. A mirrored one has too many tables for that.
    if width == held + 1 + MOST_THREAD_BITS and not mirrored:
        held += 1
    most = held + MOST_THREAD_BITS
    first = min(width, most)
    found = [Pass(width, 0, first, max(held + LEAST_THREAD_BITS - first, 0), held)]
    for low in range(first, width, most - LEAST_RUN_BITS):
        bits = min(most - LEAST_RUN_BITS, width - low)
        found.append(Pass(width, low, bits, most - bits, held))
    return found


def walsh_transform(table: Tensor) -> Tensor:
    """`compute.walsh.walsh_transform` along the last axis of a contiguous tensor, in place."""
    if rows := table.shape[:-1].numel():
        for each in passes(table.shape[-1].bit_length() - 1, table.itemsize):
            each.launch(kernels.walsh, rows, table, rows)
    return table
