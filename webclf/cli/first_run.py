"""The first run: saying that it compiles, and sharing that work between the cores."""

import atexit
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from webclf import compiling
from webclf.cli.output import note

_WORTH_A_NOTE_SECONDS = 2
# Those of `warm_up`, in the order in which training needs them.
STAGES = ("words", "solver")


def _start_helpers(module: str) -> None:
    """If pages cannot be read without compiling, start on what follows the scanner."""
    import subprocess

    from webclf.threads import count_threads

    if module.startswith("webclf.features"):
        n_helpers = min(count_threads(None) - 1, len(STAGES))
        for number in range(n_helpers):
            stages = STAGES[number::n_helpers]
            command = [sys.executable, "-P", "-m", "webclf.cli.warm_up", *stages]
            nowhere = subprocess.DEVNULL
            helper = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
            atexit.register(helper.wait)
            atexit.register(helper.kill)


@contextmanager
def explained_compilation() -> Iterator[None]:
    """Say that code is being compiled: on a terminal at once, and in a log if the command succeeds.

    So the log of a failure holds only its cause.
    """
    compiling.listeners.append(_start_helpers)
    if sys.stderr.isatty():
        compiling.listeners.append(
            lambda _: note("Compiling for this machine. Later runs skip this, and are quicker.")
        )
        yield
        return
    compiled: list[bool] = []
    compiling.listeners.append(lambda _: compiled.append(True))
    try:
        yield
    except SystemExit as end:
        if compiled and not end.code:
            from webclf.jit import compilation_seconds

            if (seconds := compilation_seconds()) >= _WORTH_A_NOTE_SECONDS:
                note(f"Compiling for this machine took {seconds:.0f} s. Later runs skip this.")
        raise
