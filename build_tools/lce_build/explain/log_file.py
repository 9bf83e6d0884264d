"""Explains a log file from end to end."""

import gzip
import io
import os
import sys
import zipfile
import zlib
from pathlib import Path
from typing import cast

from lce_build.explain.explanation import Explanation, Kind
from lce_build.explain.quoting import quotable
from lce_build.explain.reading import UnsupportedFormat, logs_in
from lce_build.explain.root_cause import root_cause
from lce_build.system.errors import UsageError

_NO_FAILURE = Explanation(
    Kind.UNKNOWN,
    "No line of this log reports a failure that lce-build recognises.",
    line=None,
    line_number=None,
    remedy="Check that it is the failed job's whole log, with standard error (2>&1), and in "
    "English (LC_ALL=C). A log that just stops suggests that its machine did.",
)


def explain_file(path: str | os.PathLike[str]) -> Explanation:
    """Explains the log at `path`, or standard input for `-`. Raises UsageError if unreadable."""
    try:
        if os.fspath(path) != "-":
            with Path(path).open("rb") as file:
                return _explain(file)
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("nothing is piped to standard input. Pipe a log in, or give its path.")
        return _explain(cast(io.BufferedIOBase, sys.stdin.buffer))
    except (UnsupportedFormat, NotImplementedError) as error:
        raise UsageError(f"cannot read {path}: {error}. Give a text, .gz or .zip log.") from None
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is cut short or damaged: {error}. Download it again.") from None
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror or error}. "
            "Give the path of a log file, or - for standard input."
        ) from None


def _explain(file: io.BufferedIOBase) -> Explanation:
    found = [(cause, name) for name, chunks in logs_in(file) if (cause := root_cause(chunks))]
    if not found:
        return _NO_FAILURE
    finding, member = max(found, key=lambda pair: pair[0].weight)
    details = {name: quotable(text) for name, text in finding.details.items()}
    return Explanation(
        finding.rule.kind,
        finding.rule.cause.format_map(details),
        quotable(finding.line),
        finding.line_number,
        finding.rule.remedy.format_map(details),
        member and quotable(member),
        quotable(finding.continuation) or None,
        finding.rule.alternatives,
    )
