"""Progress bars for long jobs. Silent unless inside `show_progress()`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: "ContextVar[Progress | None]" = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw bars with the time remaining on stderr, if that is a terminal or a notebook.

    Examples
    --------
    >>> from annealearn import AnnealFeatures
    >>> with show_progress():
    ...     features = AnnealFeatures().fit_transform([[0], [1]])
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as bars:
        token = _display.set(bars)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def task(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount of work done."""
    if (bars := _display.get()) is None:
        yield lambda amount: None
        return
    bar = bars.add_task(description, total=total)
    try:
        yield lambda amount: bars.advance(bar, amount)
    finally:
        bars.remove_task(bar)
