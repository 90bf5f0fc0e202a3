"""How much memory there is, and refusing a job that cannot fit before it starts."""

import numpy as np

_ALWAYS_FITS = 2**27


class TooLargeError(ValueError, MemoryError):
    """The job needs more memory or disk than there is."""


def available_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def reuse_freed_memory() -> None:
    """Spare a loop over chunks from faulting its arrays in afresh, which can cost as much as the work.

    glibc hands freed memory back to the system unless it has seen a larger block freed, of up to
    32 MiB: see M_MMAP_THRESHOLD in mallopt(3). This block is never touched.
    """
    np.empty(2**25 - 2**16, np.uint8)


def gigabytes(nbytes: float) -> str:
    return f"{nbytes / 1e9:,.1f} GB"


def require_memory(nbytes: int, job: str, advice: str) -> None:
    if nbytes > _ALWAYS_FITS and nbytes > (free := available_memory()):
        raise TooLargeError(
            f"{job} needs {gigabytes(nbytes)} of memory, but {gigabytes(free)} is free; {advice}"
        )
