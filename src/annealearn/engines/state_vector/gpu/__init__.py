"""The state vector on an NVIDIA card, through Triton. It has never run on a real card.

`blocks` and `kernels` are the code for the card, and `tiles` launches it. `plans`, `anneals` and
`marginals` work on tensors that stay there. `arrays` does the same jobs for NumPy.
"""

from annealearn import checks

with checks.needs_extra("gpu"):
    from annealearn.engines.state_vector.gpu.arrays import OnCard, execute, term_gradient

__all__ = ["OnCard", "execute", "term_gradient"]
