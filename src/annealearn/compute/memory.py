"""How much memory there is, and refusing a job that cannot fit before it starts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

_ALWAYS_FITS = 2**27
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroup versions 2 and 1: the limit, the use, and the counts of file cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file", "active_file"),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
        "total_active_file",
    ),
}


class TooLargeError(ValueError, MemoryError):
    """The job needs more memory or disk than there is."""


def available_memory() -> int:
    """The least that the machine, a container, a Slurm job and `ulimit -v` each have left."""
    import psutil

    process = psutil.Process()
    used, left = process.memory_info(), [psutil.virtual_memory().available, *_left_in_cgroups()]
    if megabytes := _slurm_megabytes():
        left.append(2**20 * megabytes - used.rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        left.append(cap - used.vms)
    return max(int(min(left)), 0)


def _slurm_megabytes() -> int:
    """Slurm may enforce its limit by polling, with no cgroup. 0 is no limit."""
    node, cpu, cpus = (
        int(text) if (text := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return node or cpu * max(cpus, 1)


def _left_in_cgroups() -> Iterator[int]:
    """For each limit on this process's control group or one above it. File cache counts as free."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if (names := _CGROUP_FILES.get(controllers)) is None:
            continue
        path = Path(group.lstrip("/"))
        for folder in (_CGROUP_ROOT / controllers / each for each in (path, *path.parents)):
            with suppress(OSError, ValueError):  # not mounted here, or the limit is "max"
                limit, used = (int((folder / name).read_text()) for name in names[:2])
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield limit - used + sum(int(counts.get(name, 0)) for name in names[2:])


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
