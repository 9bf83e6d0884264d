"""Sorts GitHub's failures into transient ones, and those that need a person."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

import requests
from github3.exceptions import GitHubError, TransportError

from lce_build.publish.retries import TransientError, network_failure
from lce_build.system.errors import BuildError

PERMISSION = (
    "It needs the permission 'Contents: write' (`contents: write` in a workflow, or the scope "
    "`repo` for a classic token)."
)
_SECONDARY_LIMIT_WAIT = 60


@contextmanager
def asking_to(action: str, token: str, *, may_vanish: bool = False) -> Iterator[None]:
    """Turns the failure of a request into a TransientError or a BuildError that names `action`.

    With `may_vanish`, a 404 is about something that was there a moment ago.
    """
    try:
        yield
    except GitHubError as error:
        raise _classify(error, action, token, may_vanish) from None
    except (TransportError, requests.RequestException) as error:
        raise network_failure(getattr(error, "exception", error), action) from None


def _classify(error: GitHubError, action: str, token: str, may_vanish: bool) -> Exception:
    status = error.code
    if status is None or status < 400:
        return BuildError(
            f"cannot {action}: the reply is not what GitHub's API gives. Check --api-url, which "
            "ends in /api/v3 for GitHub Enterprise Server."
        )
    details = [
        cause.get("message") or cause.get("code")
        for cause in error.errors
        if isinstance(cause, dict)
    ]
    said = "; ".join(text for text in [error.msg, *details] if isinstance(text, str)).replace(
        token, "***"
    )
    answer = f"GitHub answered {status}{f' ({said[:300]})' if said else ''} when asked to {action}"
    if status in (403, 429) and (limit := _rate_limit(error.response, said)):
        return limit
    if status >= 500 or status == 408 or "already_exists" in details:
        return TransientError(answer)
    if status == 404 and may_vanish:
        return TransientError(answer)
    if status == 401:
        return BuildError(f"{answer}. The token is wrong or has expired. {PERMISSION}")
    if status in (403, 404):
        return BuildError(f"{answer}. Check the repository's name, and the token. {PERMISSION}")
    return BuildError(f"{answer}. Correct that, and run the same command again.")


def _rate_limit(response: requests.Response, said: str) -> TransientError | None:
    """Returns the error for a reply that reports a rate limit, with GitHub's advised wait."""
    headers, message = response.headers, "GitHub's rate limit is reached"
    with suppress(KeyError, ValueError):
        return TransientError(message, wait=int(headers["retry-after"]))
    is_used_up = headers.get("x-ratelimit-remaining") == "0"
    if is_used_up:
        with suppress(KeyError, ValueError):
            # By the server's clock, since ours may be wrong.
            now = parsedate_to_datetime(headers["date"]).timestamp()
            return TransientError(message, wait=int(headers["x-ratelimit-reset"]) - now + 1)
    if is_used_up or response.status_code == 429 or "rate limit" in said.lower():
        return TransientError(message, first_wait=_SECONDARY_LIMIT_WAIT)
    return None
