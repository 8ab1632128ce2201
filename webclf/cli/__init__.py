"""The `webclf` command. Each command parses, calls the library and prints."""

import atexit
import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from webclf import __version__
from webclf.cli.first_run import explained_compilation
from webclf.cli.output import note
from webclf.errors import InputError
from webclf.progress import show_progress
from webclf.stack import with_room
from webclf.threads import exit_soon
from webclf.wording import TerminalText, plain

# In the order of `--help`. Each is a module here with a function `command`.
COMMANDS = (
    "fill", "run", "demo", "crawl", "status", "import", "export", "remove", "label", "review",
    "train", "evaluate", "predict", "explain", "find", "sweep", "plot",
)  # fmt: skip

_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"webclf {__version__}")
        raise typer.Exit


@app.callback()
def _webclf(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Sort web pages into your own categories.

    Example: webclf run seeds.csv -o out

    Exit codes: 0 done, 1 bad input or a failed job, 2 wrong usage, 130 interrupted.
    """


for _name in COMMANDS:
    app.command(_name)(import_module(f"webclf.cli.{_name.replace('import', 'import_')}").command)


@with_room
def main() -> None:
    """Run the command line, turning expected failures into one line on stderr."""
    # The collector would walk numba's and SciPy's import-time objects again and again, and at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Whoever prints, a library or Typer included, may be quoting a page or a file's name.
    sys.stdout = TerminalText(sys.stdout.buffer, "utf-8", "backslashreplace", line_buffering=True)
    sys.stderr = TerminalText(sys.stderr.buffer, "utf-8", "backslashreplace", line_buffering=True)
    show_progress()
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
    try:
        with explained_compilation():
            app(prog_name="webclf")
    except SystemExit as end:
        if end.code == _INTERRUPTED:
            exit_soon(_INTERRUPTED)
        raise
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        sys.exit(f"Error: {plain(error)}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"Error: {plain(cause)}")
