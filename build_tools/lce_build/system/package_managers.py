"""Keeps a command that is meant for a throw-away machine from installing packages on this one."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

PACKAGE_MANAGERS = (
    *("yum", "dnf", "microdnf", "apt", "apt-get", "apk", "zypper", "pacman"),
    *("brew", "port", "choco", "winget", "sudo"),
)
_ATTEMPT = ".attempt"
_REFUSAL = """\
#!/bin/sh
echo {name} > {attempt}
echo 'lce-build: error: {name} was not run, since it would change this machine.' >&2
exit 1
"""


def write_refusals(folder: Path, programs: Iterable[str] = PACKAGE_MANAGERS) -> Path:
    """Fills a folder for the front of PATH with programs that only record that they were run."""
    folder.mkdir(exist_ok=True)
    for name in programs:
        text = _REFUSAL.format(name=name, attempt=shlex.quote(str(folder / _ATTEMPT)))
        (folder / name).write_text(text, encoding="utf-8")
        (folder / name).chmod(0o755)
    return folder


def attempted_in(folder: Path) -> str | None:
    """Returns the last of the folder's programs that was run, if any."""
    return (folder / _ATTEMPT).read_text().strip() if (folder / _ATTEMPT).exists() else None


def only_installs_packages(command: str) -> bool:
    parts = [part.split() for part in re.split(r"&&|\|\||[;\n]", command) if part.strip()]
    return bool(parts) and all(words[0] in PACKAGE_MANAGERS for words in parts)
