"""Reducing distributions on the card: to moments and marginals, back again, and to shots."""

import torch
from torch import Tensor

from annealearn.aliases import Integers
from annealearn.engines.state_vector.gpu.tiles import walsh_transform
from annealearn.ising.problems import spins
from annealearn.ising.results import moment_places


def all_moments(p: Tensor) -> Tensor:
    """(rows, 2**qubits) float64: the mean product of the spins in each subset of the qubits."""
    return walsh_transform(p.to(torch.float64, copy=True, memory_format=torch.contiguous_format))


def marginals(p: Tensor, sites: Integers) -> Tensor:
    """(rows, sites, 2**k), as `Result.marginals`."""
    places = _places(sites, p.shape[1].bit_length() - 1, p.device)
    moments = all_moments(p)[:, places].contiguous()
    return walsh_transform(moments).div_(places.shape[1]).clamp_(min=0)


def by_outcome(weights: Tensor, sites: Integers, qubits: int) -> Tensor:
    """(rows, 2**qubits): the transpose of `marginals`, as `Cotangent.by_outcome`."""
    if sites.tolist() == [[*range(qubits)]]:
        return weights[:, 0]
    places, by_moment = _places(sites, qubits, weights.device), all_moments(weights)
    table = by_moment.new_zeros((len(weights), 1 << qubits))
    # Sites share moments. Unlike `index_add_`, this adds them in the same order each time.
    table.T.index_put_((places,), by_moment.permute(1, 2, 0) / places.shape[1], accumulate=True)
    return walsh_transform(table)


def frequencies(p: Tensor, shots: int) -> Tensor:
    """Counts over `shots`, from PyTorch's generator. Each qubit in turn splits every count in two."""
    weights = [p.double()]
    while weights[-1].shape[1] > 1:
        weights.append(weights[-1][:, ::2] + weights[-1][:, 1::2])
    whole = weights.pop()
    counts = torch.full_like(whole, shots)
    for parts in reversed(weights):
        zeros = torch.binomial(counts, (parts[:, ::2] / whole).nan_to_num())
        counts, whole = torch.stack((zeros, counts - zeros), dim=2).flatten(1), parts
    return counts / shots


def _places(sites: Integers, qubits: int, device: torch.device) -> Tensor:
    return torch.from_numpy(moment_places(sites, spins(sites.shape[1]) < 0, qubits)).to(device)
