"""Hashes that change whenever a result could: with any value, any setting or the code."""

import hashlib
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import annealearn
from annealearn.ising.graph import Graph
from annealearn.ising.schedule import Schedule

# These decide where and how fast a result is computed, never what it is.
_LOGISTICS = {"n_jobs", "memory_gb", "scheduler", "budget"}


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(repr(_canonical(values)).encode()).hexdigest()[:32]


def _canonical(value: Any) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, Real | str | Graph):
        return value
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return sorted((repr(_canonical(key)), _canonical(item)) for key, item in value.items())
    if isinstance(value, Schedule):
        return _canonical((value.s, value.a, value.b))
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "buif":
            return _canonical(value.tolist())
        return (
            value.dtype.str,
            value.shape,
            hashlib.sha256(np.ascontiguousarray(value).data).hexdigest(),
        )
    if hasattr(value, "get_params") and not isinstance(value, type):
        settings = {k: v for k, v in value.get_params(deep=False).items() if k not in _LOGISTICS}
        if type(value).__module__.startswith("annealearn."):  # here, 2 and 2.0 mean the same
            settings = {k: int(v) if _is_whole(v) else v for k, v in settings.items()}
        return type(value).__module__, type(value).__qualname__, _canonical(settings)
    return joblib.hash(value)


def _is_whole(value: object) -> bool:
    return isinstance(value, float) and value.is_integer()


@cache
def code_version() -> str:
    """A hash of all the code and tables that a sweep's figures pass through."""
    root, digest = Path(annealearn.__file__).parent, hashlib.sha256()
    packages = [
        root / name for name in ("compute", "ising", "annealers", "features", "models", "io")
    ]
    files = [file for package in packages for file in package.rglob("*")]
    files += [root / "studies" / f"{name}.py" for name in ("replay", "baselines", "participation")]
    for file in sorted(file for file in files if file.suffix in (".py", ".json")):
        digest.update(file.read_text("utf-8").encode())
    return f"{annealearn.__version__}+{digest.hexdigest()[:12]}"
