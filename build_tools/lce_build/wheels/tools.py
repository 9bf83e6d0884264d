"""What a family of compilers gives to one wheel's build."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Tools:
    """The compilers of one platform, and their companions."""

    settings: Mapping[str, object]
    """What their driver in wheels/compilers needs."""
    languages: Mapping[str, Sequence[str]]
    """The programs that start the driver, for each language."""
    python_flags: Sequence[str]
    """The flags that the platform's own Python compiles extensions with."""
    scripts: Mapping[str, str] = field(default_factory=dict)
    """The text of each further program."""
    variables: Mapping[str, str] = field(default_factory=dict)
    cmake: Mapping[str, str] = field(default_factory=dict)
    """Variables for CMake's toolchain file."""
    runtime_folders: Sequence[Path] = ()
    """Folders of shared runtime libraries, which a wheel bundles if it needs them."""
    sysroot: Path | None = None
    """The folder that stands for the target's root, if the compilers have one."""


UNIX_PYTHON_FLAGS = ("-fno-strict-overflow", "-DNDEBUG", "-O3")


def alias(*command: str | Path) -> str:
    """Returns a script that runs `command` with the script's own arguments."""
    return f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'
