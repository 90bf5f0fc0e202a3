"""Where each amplitude and each energy term lives in the kernel's memory.

The arithmetic depends on the graph and the precision alone, never on the batch, so a row's result
is the same to the last bit in any company.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from annealearn.aliases import Array, Integers
from annealearn.compute.simd import lane_count
from annealearn.ising.graph import Graph

OCTET_QUBITS = 3
# Up to here each lane holds a row. Beyond, a state for each lane would overflow the L1 cache.
MOST_QUBITS_WITH_ROWS_IN_LANES = 9
# A cosine and sine cost about as much as this many complex products.
_SINE_COST = 4


class Layout(NamedTuple):
    """The energy of an outcome is a low table's entry plus, if factored, a high table's.

    The low table covers the last qubits and those earlier ones that are coupled to them. The high
    table covers all earlier qubits. For a chain, both are far smaller than the state.
    """

    qubits: int  # stored: without a mirrored qubit, and with idle ones that fill an octet
    idle_qubits: int
    mirrored: bool
    rows_at_once: int
    cells: int
    low_vectors: int
    high_vectors: int  # 0 if not factored
    folded: bool  # both tables cover every outcome, and their phases are multiplied beforehand
    octets_per_high_entry_log2: int
    low_entry: Integers  # for each octet of cells, where its low entries start
    term_places: Integers  # for each coupling, then each field, its place in the tables
    start: Array  # (4, 2, lanes): a cell of |+>, by the cell's set bits modulo 4
    passes: Integers  # how many qubits each pass after the octet's rotates


def stored_qubits(graph: Graph, mirrored: bool) -> int:
    return max(graph.n_qubits - mirrored, OCTET_QUBITS)


@lru_cache(maxsize=64)
def make_layout(graph: Graph, mirrored: bool, dtype: type, few_rows: bool = False) -> Layout:
    """Lay out the graph's state; `mirrored` keeps only the half where qubit 0 is 0.

    `few_rows` fills the lanes with amplitudes wherever that changes no rounding.
    """
    width, qubits = lane_count(dtype), stored_qubits(graph, mirrored)
    idle = qubits - (graph.n_qubits - mirrored)
    lane_qubits = 0 if qubits <= MOST_QUBITS_WITH_ROWS_IN_LANES else width.bit_length() - 1
    masks = term_masks(graph, mirrored, qubits, idle)
    cut, boundary = _cheapest_cut(masks, qubits, lane_qubits)
    if few_rows and width >= 8 and 2**qubits >= width << OCTET_QUBITS:
        lane_qubits = width.bit_length() - 1
    octet_qubits = lane_qubits + OCTET_QUBITS
    folded = cut < octet_qubits  # an octet would need several entries of the high table
    low_bits = [*range(qubits)] if folded else [*range(cut), *boundary]
    high_shift = 0 if folded else cut
    low_vectors = 2 ** (len(low_bits) - lane_qubits)
    high_vectors = 0 if cut == qubits else max(2 ** (qubits - high_shift - lane_qubits), 1)

    is_low = masks & (2**cut - 1) != 0
    in_table = np.where(is_low, _extract_bits(masks, low_bits), masks >> high_shift)
    lane_bits = np.arange(width) % 2**lane_qubits
    octets = np.arange(2 ** (qubits - octet_qubits)) << octet_qubits
    start = 1j ** (np.arange(4)[:, None] + np.bitwise_count(lane_bits))
    return Layout(
        qubits=qubits,
        idle_qubits=idle,
        mirrored=mirrored,
        rows_at_once=width >> lane_qubits,
        cells=2 ** (qubits - lane_qubits),
        low_vectors=low_vectors,
        high_vectors=high_vectors,
        folded=folded,
        octets_per_high_entry_log2=max(cut - octet_qubits, 0),
        low_entry=_extract_bits(octets, low_bits) >> lane_qubits,
        term_places=in_table * (width >> lane_qubits) + np.where(is_low, 0, low_vectors * width),
        start=np.stack([start.real, start.imag], axis=1).round().astype(dtype),
        passes=_passes(qubits - octet_qubits),
    )


def term_masks(graph: Graph, mirrored: bool, qubits: int, idle: int) -> Integers:
    """For each term, the bits of a stored outcome whose parity gives its sign."""
    bit = [1 << (graph.n_qubits - 1 - qubit + idle) for qubit in range(graph.n_qubits)]
    masks = [bit[i] | bit[j] for i, j in graph.edges] + ([] if mirrored else bit)
    return np.array(masks, np.int64) & (2**qubits - 1)


def _cheapest_cut(masks: Integers, qubits: int, lane_qubits: int) -> tuple[int, list[int]]:
    """How many last qubits go into the low table, and the earlier bits coupled to them."""
    best: tuple[int, list[int]] = (qubits, [])
    least = (_SINE_COST - 1) * 2**qubits  # factoring costs one more product for each amplitude
    for cut in range(lane_qubits + OCTET_QUBITS, qubits):
        touched = np.bitwise_or.reduce(masks[masks & (2**cut - 1) != 0])
        boundary = [bit for bit in range(cut, qubits) if touched >> bit & 1]
        cost = _SINE_COST * (2 ** (cut + len(boundary)) + 2 ** (qubits - cut))
        if cost < least:
            best, least = (cut, boundary), cost
    return best


def _extract_bits(values: Integers, bits: list[int]) -> Integers:
    packed = np.zeros_like(values)
    for place, bit in enumerate(bits):
        packed |= (values >> bit & 1) << place
    return packed


def _passes(qubits: int) -> Integers:
    """Threes, then the rest, so that with eight lanes every layout groups its qubits alike."""
    return np.array([min(left, 3) for left in range(qubits, 0, -3)], np.int64)
