"""The two ways in which this package compiles a function."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

logger = logging.getLogger("annealearn")

# Compiled code handles types that only Numba knows, so its signatures are opaque to mypy.
Compiled = Callable[..., Any]


def kernel(function: Compiled) -> Compiled:
    """Compile an entry point: it releases the GIL and is cached on disk where possible."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        compiled.enable_caching()
    except RuntimeError:  # Numba found no writable folder
        logger.info("No writable cache for compiled code: set NUMBA_CACHE_DIR to keep it.")
    return compiled


def inline(function: Compiled) -> Compiled:
    """Compile a piece of a kernel. It is always inlined, so its vectors stay in registers."""
    return numba.njit(
        function,
        forceinline=True,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )


class _CompileNotice(event.Listener):
    """Explains the pause the first time that a kernel is missing from the cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("annealearn."):
            self.said = True
            logger.warning("Compiling for this processor (some seconds; later runs reuse it).")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
