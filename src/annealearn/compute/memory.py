"""Refusing a job that cannot fit, before it starts."""

_ALWAYS_FITS = 2**27


class TooLargeError(ValueError, MemoryError):
    """The job needs more memory or disk than there is."""


def available_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def gigabytes(nbytes: float) -> str:
    return f"{nbytes / 1e9:,.1f} GB"


def require_memory(nbytes: int, job: str, advice: str) -> None:
    if nbytes > _ALWAYS_FITS and nbytes > (free := available_memory()):
        raise TooLargeError(
            f"{job} needs {gigabytes(nbytes)} of memory, but {gigabytes(free)} is free; {advice}"
        )
