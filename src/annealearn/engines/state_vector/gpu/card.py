"""Finding the card, and taking turns on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
import triton

from annealearn.compute.memory import TooLargeError

_turn = threading.RLock()  # so that threads do not each fill the card's memory


def find(preferred: torch.device | None = None) -> torch.device:
    """The preferred card or else the current one. With TRITON_INTERPRET=1, the processor stands in."""
    if preferred is not None and preferred.type == "cuda":
        return preferred
    if triton.knobs.runtime.interpret:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise OSError(
            "device='gpu' needs an NVIDIA card, its driver and a CUDA build of PyTorch, "
            f"but PyTorch {torch.__version__} finds no card"
        )
    return torch.device("cuda", torch.cuda.current_device())


@contextmanager
def using(preferred: torch.device | None = None) -> Iterator[torch.device]:
    """Around all work on the card. Triton launches on the current one, wherever its tensors are."""
    device = find(preferred)
    with _turn, torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        try:
            yield device
        except torch.OutOfMemoryError:
            raise TooLargeError(
                "the card has too little free memory; use fewer qubits, or fewer rows in one call"
            ) from None


def wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
