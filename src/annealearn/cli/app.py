"""The commands, and what happens when one fails."""

import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from annealearn import __version__
from annealearn.cli import models, qpu, studies
from annealearn.cli.printing import say
from annealearn.progress import show_progress
from annealearn.storage.atomic import naming_a_full_disk

BAD_INPUT, BAD_USAGE, TOO_LARGE, INTERRUPTED, CLOSED_PIPE = 1, 2, 3, 130, 141

_EXAMPLES = """Examples:
```
annealearn train digits --preset images
annealearn train plants.csv --target species --out plants.model
annealearn predict plants.model new.csv
```"""

app = App(
    "annealearn",
    help="Machine learning from the dynamics of a quantum annealer.",
    help_epilogue=_EXAMPLES,
    version=__version__,
    default_parameter=Parameter(negative=()),
)
_COMMANDS: list[Callable[..., None]] = [
    models.train,
    models.predict,
    models.features,
    models.export,
    models.info,
    studies.compare,
    studies.sweep,
    studies.paper,
]
for _place, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_place, help_epilogue="")
app.command(qpu.app)


def run() -> int:
    """`main` as a whole process."""
    # Collecting among the libraries' objects, as they load and at exit, is a third of a small job.
    gc.set_threshold(100_000)
    code = main()
    gc.freeze()
    return code


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit code. A failure that the user can mend is one line, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels may be in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8")
    logger, handler = logging.getLogger("annealearn"), _Messages()
    logger.addHandler(handler)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        with warnings.catch_warnings(), show_progress(), naming_a_full_disk("the output"):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            command(*bound.args, **bound.kwargs)
            sys.stdout.flush()
    except CycloptsError as error:
        error.verbose = False
        return _fail(f"{error} See --help.", BAD_USAGE)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        return CLOSED_PIPE
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except MemoryError as error:
        return _fail(str(error) or "out of memory", TOO_LARGE)
    except (ValueError, TypeError, OSError, ImportError) as error:
        if os.environ.get("ANNEALEARN_DEBUG"):
            raise
        return _fail(str(error), getattr(error, "exit_code", BAD_INPUT))
    finally:
        logger.removeHandler(handler)
    return 0


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _fail(message: str, code: int) -> int:
    say(f"Error: {' '.join(message.splitlines())}")
    return code
