"""Which variables a staged job runs without, and the digests by which all the others count."""

import functools
import hashlib
import os
import re
from collections.abc import Iterable, Mapping

from lce_build.checkpoint.paths import PortablePaths
from lce_build.system.console import printable

# These differ between the jobs of one CI run, or between two shells. A job cannot depend on them,
# because it does not get them.
_WITHHELD = re.compile(
    r"(?i)GITHUB_(ACTION(_\w+)?|ENV|EVENT_PATH|JOB|OUTPUT|PATH|RUN_ATTEMPT|STATE|STEP_SUMMARY|TOKEN)"
    r"|ACTIONS_\w+|RUNNER_(NAME|PERFLOG|TRACKING_ID)|ImageVersion"
    r"|CI_((JOB|RUNNER|CONCURRENT|NODE)_\w+|REPOSITORY_URL|\w+_PASSWORD)"
    r"|HOSTNAME|COMPUTERNAME|LOGONSERVER|USERDOMAIN\w*"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|MEMORY_PRESSURE_\w+"
    r"|_|OLDPWD|SHLVL|SSH_(CLIENT|CONNECTION|TTY)|TMUX\w*|WINDOWID|\w+_SESSION_ID|MAKE_TERM\w+"
    r"|CMAKE_BUILD_PARALLEL_LEVEL|(MAX|NUM|NPY_NUM_BUILD|LCE_BUILD)_JOBS|LCE_BUILD_MEMORY"
)
_SECRET = r"(?i:\w*(token|secret|pass|key|credential|auth|proxy)\w*)"
# A compiler that is run directly reads none of these, so it gets none.
_WITHHELD_FROM_COMPILERS = re.compile(
    rf"(?!CCACHE_)({_WITHHELD.pattern.removeprefix('(?i)')}|{_SECRET}"
    r"|(GITHUB|RUNNER|CI|GITLAB|BUILDKITE|CIRCLE|TRAVIS|JENKINS|AGENT|SYSTEM|BUILD|SSH|DBUS)_\w+"
    r"|CI|USER(NAME)?|LOGNAME|SHELL|(COLOR)?TERM|COLUMNS|LINES|PYTHON\w*)",
    re.IGNORECASE,
)
# These are different in every run. They only lead to lce-build, or to a socket that no saved job
# has used.
_UNCOUNTED = {"SSH_AUTH_SOCK", "SSH_AGENT_PID"} | {
    f"LCE_BUILD_{name}"
    for name in ("COMMANDS", "GOVERNOR", "MAKEFLAGS", "STAGE", "TOKENS", "TRACE", "WRAPPERS")
}
_JOBSERVER = re.compile(r"(^| )(-j\d*|--jobserver-\S+)(?= |$)")
_SEARCH = re.compile(
    r"(?i)PATH|HOME\w*|TE?MP(DIR)?|XDG_\w+|USERPROFILE|(LOCAL)?APPDATA|VIRTUAL_ENV|VSLANG"
    # Windows and Wine set these for each machine, and installers' mirrors may differ too.
    r"|(NUMBER_OF_)?PROCESSOR\w+|(CLIENT|SESSION)NAME|WINE\w+|CONDA_CHANNEL_ALIAS|PIP_\w+"
)
# A short value, or a word such as a test database's password, is in too many files by chance.
_COMMONPLACE = re.compile(r".{0,7}|[a-z]{8,15}")
_SCRYPT_COST = {"n": 1 << 13, "r": 8, "p": 4, "dklen": 16}


def withheld(names: Iterable[str], *, from_a_compiler: bool = False) -> list[str]:
    return list(
        filter((_WITHHELD_FROM_COMPILERS if from_a_compiler else _WITHHELD).fullmatch, names)
    )


def only_guides_searches(name: str) -> bool:
    """Tells whether a compiler's own report shows all that this variable does to it."""
    # Outside Windows, PWD names the folder in debug data.
    return bool(_SEARCH.fullmatch(name)) or (name == "PWD" and os.name == "nt")


def jobserver_of(environment: Mapping[str, str]) -> list[str]:
    """Lists the numbers of the open files, or the path, of the jobserver. It carries no data."""
    flags = " ".join(environment.get(name, "") for name in ("MAKEFLAGS", "CARGO_MAKEFLAGS"))
    named = re.findall(r"--jobserver-(?:auth|fds)=(?:fifo:(\S+)|(\d+),(\d+))", flags)
    return [part for parts in named for part in parts if part]


def digests_of(
    environment: Mapping[str, str], left_out: Iterable[str], paths: PortablePaths, salt: str
) -> dict[str, str]:
    counted = {name: environment[name] for name in environment.keys() - {*left_out, *_UNCOUNTED}}
    for name in counted.keys() & {"MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS"}:
        counted[name] = _JOBSERVER.sub("", counted[name]).strip()
    return {name: _digest(name, paths.portable(counted[name]), salt) for name in sorted(counted)}


def secrets_in(environment: Mapping[str, str], files: Iterable[str]) -> re.Pattern[bytes] | None:
    """Returns a pattern for the values that may be secrets, if there are any.

    What is in the path of one of the job's `files`, such as the project's name, is no secret.
    """
    paths = "\0".join(files)
    values = [
        re.escape(os.fsencode(value))
        for name, value in environment.items()
        if _may_be_secret(name, value) and not _COMMONPLACE.fullmatch(value) and value not in paths
    ]
    return re.compile(b"|".join(values)) if values else None


@functools.lru_cache(maxsize=1 << 12)
def _may_be_secret(name: str, value: str) -> bool:
    return bool(re.fullmatch(_SECRET, name)) or "***" in printable(f"{name}={value}")


@functools.lru_cache(maxsize=1 << 12)
def _digest(name: str, value: str, salt: str) -> str:
    """Digests a variable. What may be a secret is hashed as a password is, to be slow to guess."""
    content = os.fsencode(f"{name}={value}")
    if _may_be_secret(name, value):
        return hashlib.scrypt(content, salt=salt.encode(), **_SCRYPT_COST).hex()
    return hashlib.blake2b(content, key=salt.encode(), digest_size=8).hexdigest()
