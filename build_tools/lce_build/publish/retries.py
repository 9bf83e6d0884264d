"""Retries after a transient failure, a limited number of times."""

from collections.abc import Callable
from time import sleep
from typing import TypeVar

from lce_build.system.console import say
from lce_build.system.errors import BuildError

TIMEOUTS = (60.0, 600.0)
"""Seconds of silence to bear while connecting or sending, and while waiting for a reply."""

_MOST_TRIES = 7
_LONGEST_WAIT = 65 * 60  # GitHub's rate limits start afresh every hour.
_CARRY_ON = "Run the same command later to carry on."
_Result = TypeVar("_Result")


class TransientError(Exception):
    """A failure that a retry may overcome. The message says what happened."""

    def __init__(self, message: str, *, wait: float = 0, first_wait: float = 2) -> None:
        super().__init__(message)
        self.wait = wait
        """As long as the server asked for."""
        self.first_wait = first_wait
        """Doubles with each try."""


def network_failure(error: Exception, action: str) -> Exception:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return BuildError(
            f"cannot {action}: the server's certificate is not trusted. Check the address, or "
            "name your certificate authority's file in REQUESTS_CA_BUNDLE."
        )
    what = "timed out" if "timed out" in str(error) else "failed"
    return TransientError(f"the connection {what} when trying to {action}")


def pause(seconds: float) -> None:
    sleep(seconds)


def retry(attempt: Callable[[], _Result], progress: Callable[[], int] = lambda: 0) -> _Result:
    """Repeats `attempt`, which must look before it acts: a write may succeed and lose its reply.

    The tries are counted afresh whenever `progress` reaches a new height.
    """
    tries, best = 0, progress()
    while True:
        try:
            return attempt()
        except TransientError as failure:
            tries, best = (1, progress()) if progress() > best else (tries + 1, best)
            wait = max(failure.wait, failure.first_wait * 2 ** (tries - 1))
            if tries == _MOST_TRIES:
                raise BuildError(f"gave up after {tries} tries: {failure}. {_CARRY_ON}") from None
            if wait > _LONGEST_WAIT:
                raise BuildError(f"{failure} for {wait / 60:.0f} minutes. {_CARRY_ON}") from None
            say(f"    {failure}; trying again in {wait:.0f} s")
            pause(wait)
