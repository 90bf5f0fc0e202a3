"""Hashes that change whenever a result could: with any value, any setting or the code."""

import hashlib
import sys
import sysconfig
from contextlib import suppress
from functools import cache, cached_property, partial
from numbers import Real
from os import PathLike
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

import annealearn

# These decide where and how fast a result is computed, never what it is.
_LOGISTICS = {"n_jobs", "memory_gb", "scheduler", "budget"}
_FILE_SETTINGS = {"measurements"}  # what these name counts by its content
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DEEPEST = 40


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(repr(_canonical(values, ())).encode()).hexdigest()[:32]


def _canonical(value: Any, within: tuple[int, ...]) -> object:
    """Plain values that stand for `value`. `within` holds the objects on the way here."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, Real | complex | str | bytes):
        return value
    if id(value) in within or len(within) > _DEEPEST:
        return "..."
    each = partial(_canonical, within=(*within, id(value)))
    match value:
        case list() | tuple():
            return [each(item) for item in value]
        case set() | frozenset():
            return sorted(repr(each(item)) for item in value)
        case dict():
            return sorted((repr(each(key)), repr(each(item))) for key, item in value.items())
        case np.ndarray() if value.dtype.kind in "buifc":
            return (
                value.dtype.str,
                value.shape,
                hashlib.sha256(np.ascontiguousarray(value).data).hexdigest(),
            )
        case np.ndarray():
            return each(value.tolist())
        case ModuleType():
            return value.__name__, getattr(value, "__version__", None)
        case FunctionType() | type() if not _is_users(value):
            return value.__module__, value.__qualname__
        case FunctionType():
            return each(_what_decides(value))
        case type():
            methods = {
                name: x for name, x in vars(value).items() if name == "__call__" or "__" not in name
            }
            return value.__qualname__, each(value.__bases__), each(methods)
        case CodeType():
            return value.co_code, value.co_names, each(value.co_consts)
        case MethodType():
            return each((value.__func__, value.__self__))
        case cached_property():
            return each(value.func)
        case _ if callable(inner := getattr(value, "__wrapped__", None)):  # static, class, cached
            return each(inner)
        case property():
            return each(value.fget)
    return each(type(value)), each(_state(value))


def _state(value: Any) -> object:
    if hasattr(value, "get_params"):
        ignored = {"n_jobs"} if _is_users(type(value)) else _LOGISTICS
        settings = {k: v for k, v in value.get_params(deep=False).items() if k not in ignored}
        for name in _FILE_SETTINGS & settings.keys():
            if isinstance(settings[name], str | PathLike):
                settings[name] = hashlib.sha256(Path(settings[name]).read_bytes()).hexdigest()
        if type(value).__module__.startswith("annealearn."):  # here, 2 and 2.0 mean the same
            settings = {
                k: int(v) if isinstance(v, float) and v.is_integer() else v
                for k, v in settings.items()
            }
        # A frozen encoder is fitted, and so may one be that a function of the user's refers to.
        return settings | {k: v for k, v in vars(value).items() if k.endswith("_")}
    with suppress(Exception):  # what pickle would keep
        reduced = value.__reduce_ex__(4)
        return (
            reduced
            if isinstance(reduced, str)
            else [*reduced[:3], *(list(x or ()) for x in reduced[3:5])]
        )
    return getattr(value, "__name__", None)


def _is_users(definition: Any) -> bool:
    """Whether a function or class may have been edited, as one in a script or a notebook may."""
    module = str(definition.__module__)
    if module.partition(".")[0] in ("annealearn", *sys.stdlib_module_names):
        return False
    return not str(getattr(sys.modules.get(module), "__file__", "")).startswith(_LIBRARIES)


def _what_decides(function: FunctionType) -> object:
    """Its code, its defaults, and the outer and global values that it reads."""
    codes, outer = [function.__code__], []
    for code in codes:  # grows as it goes
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = {name for code in codes for name in code.co_names} & function.__globals__.keys()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            outer.append(cell.cell_contents)
    read = {name: function.__globals__[name] for name in names}
    return function.__code__, function.__defaults__, function.__kwdefaults__, outer, read


@cache
def code_version() -> str:
    """A hash of all the package's code and tables, so that no new folder can be missed."""
    root, digest = Path(annealearn.__file__).parent, hashlib.sha256()
    for file in sorted(file for file in root.rglob("*") if file.suffix in (".py", ".json")):
        digest.update(file.read_text("utf-8").encode())
    return f"{annealearn.__version__}+{digest.hexdigest()[:12]}"
