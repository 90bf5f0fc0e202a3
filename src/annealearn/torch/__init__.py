"""Anneals as differentiable PyTorch operations. Needs the `torch` extra."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from annealearn import checks
from annealearn.annealers.simulator import Simulator
from annealearn.compute.sampling import MOST_SHOTS
from annealearn.ising.graph import Graph
from annealearn.ising.requests import checked_sites
from annealearn.ising.schedule import Schedule

with checks.needs_extra("torch"):
    import torch
    from torch import Tensor

    from annealearn.torch.solver import Solver

__all__ = ["AnnealLayer", "anneal"]


@torch.compiler.disable  # the kernels are compiled already, so torch.compile goes round them
def anneal(
    graph: Graph,
    couplings: Tensor,
    fields: Tensor | None = None,
    *,
    time: float | Tensor,
    schedule: Schedule | None = None,
    tol: float | None = None,
    shots: int | None = None,
    sites: Iterable[Iterable[int]] | None = None,
    n_jobs: int | None = -1,
    device: str | None = None,
) -> Tensor:
    """`annealearn.anneal` on tensors, differentiable once by the couplings, the fields and the time.

    Parameters
    ----------
    graph, schedule, n_jobs
        As for `annealearn.anneal`.
    couplings : (..., edges)
    fields : (..., qubits), optional
        The leading shapes are broadcast.
    time : float, or a tensor of one number
    tol : float, optional
        By default 1e-9 for float64 tensors, and 1e-4 for any others.
    shots : int, optional
        Return the frequencies of this many shots, drawn by PyTorch's generator. The gradient is
        that of the exact probabilities.
    sites : tuples of k qubits, optional
        Return the marginals on these, as `Simulator.marginals` does.
    device : {"cpu", "gpu"}, optional
        Where the work is done. By default "gpu" for CUDA tensors, which then stay on their card.
        That needs the `gpu` extra, and has never run on a real card.

    Returns
    -------
    (..., 2**qubits), or (..., sites, 2**k), with the dtype and device of the couplings.

    Examples
    --------
    >>> J = torch.zeros(1, requires_grad=True)
    >>> anneal(Graph.chain(2), J, time=2.0)[0].backward()  # the chance of 00
    >>> bool(J.grad < 0)
    True
    """
    given = {"couplings": (couplings, graph.n_edges), "fields": (fields, graph.n_qubits)}
    for name, (tensor, size) in given.items():
        if (tensor is not None or name == "couplings") and not (
            isinstance(tensor, Tensor)
            and tensor.is_floating_point()
            and tensor.shape[-1:] == (size,)
        ):
            found = (
                f"{tensor.dtype} {tuple(tensor.shape)}"
                if isinstance(tensor, Tensor)
                else type(tensor).__name__
            )
            raise ValueError(f"{name} must be a float tensor of shape (..., {size}), got {found}")
    if fields is not None and fields.shape[:-1] != couplings.shape[:-1]:
        batch = torch.broadcast_shapes(couplings.shape[:-1], fields.shape[:-1])
        couplings, fields = couplings.expand(*batch, -1), fields.expand(*batch, -1)
    if tol is None:
        tol = 1e-9 if couplings.dtype == torch.float64 else 1e-4
    if device is None:
        device = "gpu" if couplings.is_cuda else "cpu"
    duration = time.item() if isinstance(time, Tensor) else time
    simulator = Simulator(duration, schedule, tol=tol, n_jobs=n_jobs, device=device)
    solver = _solver_for(device)(
        graph, simulator, None if sites is None else checked_sites(sites, graph)
    )
    shots = None if shots is None else checks.whole("shots", shots, most=MOST_SHOTS)
    rows = couplings.shape[:-1].numel()
    J, h = (None if x is None else x.reshape(rows, x.shape[-1]) for x in (couplings, fields))
    found = _Anneal.apply(J, h, time, solver, shots)
    return found.reshape(*couplings.shape[:-1], *found.shape[1:])


def _solver_for(device: str) -> type[Solver]:
    if device != "gpu":
        return Solver
    from annealearn.torch.card_solver import CardSolver

    return CardSolver


class AnnealLayer(torch.nn.Module):
    """Takes (..., in_features) of couplings and then fields, and gives (..., out_features) of probabilities.

    Parameters
    ----------
    graph : Graph
    time : float
    schedule, tol, shots
        As for `anneal`.
    fields : bool
        Whether the input has fields after its couplings.
    learn_time : bool
        Makes the logarithm of the time a parameter.

    Attributes
    ----------
    in_features, out_features : int

    Examples
    --------
    >>> layer = AnnealLayer(Graph.chain(3), time=3.0)
    >>> network = torch.nn.Sequential(torch.nn.Linear(10, layer.in_features), torch.nn.Tanh(), layer)
    >>> tuple(network(torch.ones(32, 10)).shape)
    (32, 8)
    """

    def __init__(
        self,
        graph: Graph,
        time: float = 3.0,
        schedule: Schedule | None = None,
        *,
        fields: bool = True,
        shots: int | None = None,
        tol: float | None = None,
        learn_time: bool = False,
    ) -> None:
        super().__init__()
        self.graph, self.time, self.schedule, self.fields = graph, time, schedule, fields
        self.shots, self.tol = shots, tol
        self.in_features, self.out_features = (
            graph.n_edges + graph.n_qubits * fields,
            2**graph.n_qubits,
        )
        self.log_time = (
            torch.nn.Parameter(torch.tensor(checks.positive("time", time)).log())
            if learn_time
            else None
        )

    def forward(self, terms: Tensor) -> Tensor:
        if terms.shape[-1:] != (self.in_features,):
            raise ValueError(
                f"this layer takes shape (..., {self.in_features}), got {tuple(terms.shape)}"
            )
        J, h = (
            terms.split([self.graph.n_edges, self.graph.n_qubits], -1)
            if self.fields
            else (terms, None)
        )
        time = self.time if self.log_time is None else self.log_time.exp()
        return anneal(
            self.graph, J, h, time=time, schedule=self.schedule, tol=self.tol, shots=self.shots
        )

    def extra_repr(self) -> str:
        return f"{self.graph!r}, time={self.time}, shots={self.shots}"


class _Anneal(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, J: Tensor, h: Tensor | None, time: Any, solver: Solver, shots: int | None
    ) -> Tensor:
        ctx.save_for_backward(J, h, time if isinstance(time, Tensor) else None)
        ctx.solver = solver
        return solver.values(J, h, shots).to(J)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("an anneal has first derivatives only; leave create_graph=False")
        J, h, time = ctx.saved_tensors
        by_J = by_h = by_time = None
        if any(ctx.needs_input_grad[:2]):
            found = ctx.solver.term_gradient(J, h, cotangents[0])
            by_J = found[:, : J.shape[1]].to(J)
            by_h = None if h is None else found[:, J.shape[1] :].to(h)
        if ctx.needs_input_grad[2]:
            by_time = ctx.solver.time_gradient(J, h, cotangents[0]).sum().to(time).view_as(time)
        return by_J, by_h, by_time, None, None
