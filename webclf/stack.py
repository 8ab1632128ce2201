"""Room on Python's own stack, for functions under which calls nest deeply."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# In slots. Just past a power of two, since a chunk's size is the next one: half is left over.
_ROOMY_FRAME = 2**16 + 1


def with_room(function: Function) -> Function:
    """Give a function so large a frame that all the calls below it share its chunk of the stack.

    CPython keeps frames in chunks of 16 kB, and maps and unmaps one for each call that crosses an
    edge (its issue 142183). That is a sixth of the time that numba takes to compile.
    """
    function.__code__ = function.__code__.replace(co_stacksize=_ROOMY_FRAME)
    return function
