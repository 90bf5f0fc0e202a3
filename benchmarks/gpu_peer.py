"""What an expert would write in JAX: jit, vmap and scan over the layers of a splitting method.

It gets the real rotation of `passes`, float32, and half the state where there are no fields.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np

from tests.reference import energies

# The default on a card is TF32, whose ten bits cannot meet the tolerance.
_product = partial(jnp.matmul, precision="highest")


def solver(graph, has_fields, angles, block, batch):
    """Functions of the terms for the distributions, and of terms and cotangents for the gradient.

    `block` qubits turn as one matrix product, or with 1 as sums that XLA can fuse. `batch` rows run
    at a time.
    """
    n = graph.n_qubits - (not has_fields)
    unit = np.eye(graph.n_edges + graph.n_qubits)
    signs = energies(graph, unit[:, : graph.n_edges], unit[:, graph.n_edges :])
    signs = jnp.asarray(signs[: None if has_fields else graph.n_edges, : 2**n], np.float32)
    start = 1j ** (np.bitwise_count(np.arange(2**n)) % 4)
    mirror = 1j * start**2 * (-1j) ** n
    start, mirror = (
        np.float32([x.real, x.imag]) for x in (start * 2 ** (-graph.n_qubits / 2), mirror)
    )
    sizes = [len(group) for group in np.array_split(range(n), -(-n // block))]
    cos, sin = np.cos(angles[:, 1]), np.sin(angles[:, 1])
    turns = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
    matrices = [np.float32([reduce(np.kron, [turn] * size) for turn in turns]) for size in sizes]
    layers = *np.float32([angles[:, 0], cos, sin]), matrices

    def distribution(signs, terms):
        E = _product(terms, signs)

        def layer(state, inputs):
            gamma, cos, sin, matrices = inputs
            state = _times(state, (jnp.cos(gamma * E), -jnp.sin(gamma * E)))
            if not has_fields:
                state = cos * state + sin * _times(state[:, ::-1], mirror)
            for qubit, matrix in enumerate(matrices):
                if block == 1:
                    pairs = state.reshape(2 << qubit, 2, -1)
                    state = cos * pairs + jnp.array([[sin], [-sin]]) * pairs[:, ::-1]
                else:  # each product moves its qubits from last to first
                    state = _product(matrix, state.reshape(2, -1, len(matrix)).swapaxes(1, 2))
            return state.reshape(2, -1), None

        p = (jax.lax.scan(layer, start, layers)[0] ** 2).sum(axis=0)
        return p if has_fields else jnp.concatenate([p, p[::-1]])

    def gradient(signs, terms, cotangent):
        return jax.vjp(partial(distribution, signs), terms)[1](cotangent)[0]

    def batched(function):
        def run(signs, *rows):
            return jax.lax.map(lambda row: function(signs, *row), rows, batch_size=batch)

        return partial(jax.jit(run), signs)

    return batched(distribution), batched(gradient)


def _times(a, b):
    return jnp.stack([a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]])
