"""The failures that lce-build expects, and the exit code of each."""

import difflib
from collections.abc import Callable, Iterable

from lce_build.system.console import discard_closed_streams, say

INTERRUPTED = 130


class BuildError(Exception):
    """The work failed. The message gives the cause, then the remedy."""

    exit_code = 1


class UsageError(BuildError):
    """The command line or a configuration file is wrong."""

    exit_code = 2


class OutOfTime(BuildError):
    """A stage has saved its checkpoint, and the next can carry on."""

    exit_code = 75


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that offers the choice closest to a mistyped `word`, or else all."""
    known = sorted(choices)
    if close := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


def exit_code_of(action: Callable[[], int | None]) -> int:
    """Runs a whole command, and reports an expected failure without a traceback."""
    discard_closed_streams()
    try:
        return action() or 0
    except BuildError as error:
        say(str(error) if isinstance(error, OutOfTime) else f"error: {error}")
        return error.exit_code
    except BrokenPipeError:
        return BuildError.exit_code
    except OSError as error:
        from lce_build.system.disks import disk_error  # It imports this module.

        plain = f"{error}\nCheck that the path exists, and its permissions."
        say(f"error: {disk_error(error) or plain}")
        return BuildError.exit_code
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to carry on.")
        return INTERRUPTED


class TimeIsUp(KeyboardInterrupt):
    """A stage's time has run out. As a KeyboardInterrupt, it gets the cleanup of Ctrl-C."""
