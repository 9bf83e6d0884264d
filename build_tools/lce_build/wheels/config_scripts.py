"""The `NAME-config` scripts that a build finds, in place of those that describe this machine."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from lce_build.config.wheel_builds import WheelBuild
from lce_build.wheels.tools import alias

_PYTHON_CONFIG = """\
#!/bin/sh
for option; do
  case $option in
{cases}
    --embed) ;;
    *) echo "$0: unknown option $option" >&2; exit 1 ;;
  esac
done
"""


def python_config(build: WheelBuild, folder: Path, flags: Sequence[str]) -> dict[str, str]:
    """Returns `python3-config` by each of its names. `folder` has the target Python's files."""
    includes, python = f"-I{folder}/include", build.python
    answers = {
        "--prefix | --exec-prefix": str(folder),
        "--includes": includes,
        "--cflags": " ".join([includes, *flags]),
        "--libs | --ldflags": "",
        "--extension-suffix": python.module_suffixes(build.platform)[0],
        "--abiflags": python.name.removeprefix(python.version),
    }
    cases = (f"    {options}) echo {shlex.quote(text)} ;;" for options, text in answers.items())
    names = (f"python{version}-config" for version in ("", "3", python.version, python.name))
    return dict.fromkeys(names, _PYTHON_CONFIG.format(cases="\n".join(cases)))


def library_configs(prefixes: Iterable[Path]) -> dict[str, str]:
    """Returns a way to each such script that the target's libraries have, such as xml2-config."""
    files = [file for prefix in prefixes for file in prefix.glob("bin/*-config") if file.is_file()]
    scripts = (file for file in reversed(files) if file.read_bytes().startswith(b"#!"))
    return {script.name: alias(script) for script in scripts}
