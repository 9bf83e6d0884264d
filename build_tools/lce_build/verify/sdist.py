"""The checks on an sdist: what an index asks of it, and that pip makes a sound wheel of it."""

import os
import re
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath

from packaging.metadata import Metadata
from packaging.utils import InvalidSdistFilename, parse_sdist_filename

from lce_build.config.tool_lock import Lock
from lce_build.platforms.host import host_with_libc
from lce_build.platforms.pythons import Python, python_within
from lce_build.platforms.table import PLATFORMS
from lce_build.system.disks import raise_if_disk_error, temporary_folder
from lce_build.system.environments import PIP_OPTIONS
from lce_build.system.process import capture
from lce_build.verify.archive import MAX_UNPACKED_BYTES, ZIP_ERRORS
from lce_build.verify.checklist import Checklist, checking
from lce_build.verify.inspection import Inspection
from lce_build.verify.interpreters import interpreter_for
from lce_build.verify.metadata import check_upload
from lce_build.verify.project_tests import Tests
from lce_build.verify.report import NotRun, Rejected, Report, Warned
from lce_build.verify.wheel import WheelRun

_COMPILERS = {r".*\.(c|pyx)": "cc", r".*\.(cc|cpp|cxx)": "c++", r".*\.rs": "cargo"}


def inspect_sdist(file: Path) -> Report:
    """Checks an sdist's archive and metadata, and runs none of its code."""
    with checking(file, "source") as checklist:
        _Sdist(file.absolute()).inspect(checklist)
    return checklist.report()


def verify_sdist(file: Path, lock: Lock, python: Python | None, tests: Tests) -> Report:
    """Inspects an sdist, and then builds, installs, imports and tests it."""
    with checking(file, "source") as checklist:
        sdist, output = _Sdist(file.absolute()), checklist.scratch / "built"
        build = partial(sdist.build, lock, python, output)
        if sdist.inspect(checklist) and checklist.run("build", build):
            wheel = Inspection(next(output.glob("*.whl")), checklist.scratch / "binaries")
            WheelRun(wheel, lock, sdist.python, tests, checklist).run(on_the_oldest=False)
    return checklist.report()


@contextmanager
def _opened(sdist: Path) -> Iterator[tuple[dict[str, int], Callable[[str], bytes]]]:
    """Gives each member's size, and a function that reads one. Older sdists may be zip files."""
    if sdist.suffix.lower() == ".zip":
        with zipfile.ZipFile(sdist) as zipped:
            yield {member.filename: member.file_size for member in zipped.infolist()}, zipped.read
        return
    with tarfile.open(sdist, "r:gz") as tar:
        sizes = {member.name: member.size for member in tar.getmembers()}
        yield sizes, lambda name: content.read() if (content := tar.extractfile(name)) else b""


@dataclass
class _Sdist:
    file: Path
    python: Python | None = None
    """The one that built it."""
    _names: list[str] = field(init=False)
    _metadata: Metadata = field(init=False)

    def inspect(self, checklist: Checklist) -> bool:
        checks = {"archive": self.check_archive, "metadata": self.check_metadata}
        return checklist.run_in_order(checks)

    def check_archive(self) -> str:
        try:
            with _opened(self.file) as (sizes, read):
                if sum(sizes.values()) > MAX_UNPACKED_BYTES:
                    raise Rejected(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")
                self._names = [name.removeprefix("./") for name in sizes]
                tops = {name.partition("/")[0] for name in self._names}
                for name in self._names:
                    if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
                        raise Rejected(f"{name} would be unpacked outside its folder")
                if len(tops) != 1 or (info := f"{min(tops)}/PKG-INFO") not in self._names:
                    raise Rejected("an sdist holds one folder, with a PKG-INFO, and this does not")
                self._info = read([*sizes][self._names.index(info)])
        except (tarfile.TarError, *ZIP_ERRORS) as error:
            raise Rejected(f"truncated or damaged ({error}). Build or download it again.") from None
        if not {f"{min(tops)}/pyproject.toml", f"{min(tops)}/setup.py"} & {*self._names}:
            raise Rejected("it has no pyproject.toml or setup.py, so pip cannot build it")
        return f"{len(self._names)} files, all readable"

    def check_metadata(self) -> str:
        try:
            name, version = parse_sdist_filename(self.file.name)
        except InvalidSdistFilename as error:
            raise Rejected(
                f"{error}. Installers go by the name, so restore the original."
            ) from None
        self._metadata, warnings = check_upload(self._info, name, version)
        paths = {member.partition("/")[2] for member in self._names}
        if missing := sorted({*(self._metadata.license_files or [])} - paths):
            raise Rejected(f"PKG-INFO names {', '.join(missing)}, which the sdist lacks")
        if warnings:
            raise Warned("; ".join(warnings))
        return f"{self._metadata.name} {self._metadata.version}"

    def build(self, lock: Lock, python: Python | None, output: Path) -> str:
        """Builds a wheel with this machine's own compiler, as a user's pip would."""
        host = PLATFORMS[host_with_libc()]
        self.python = python or python_within(str(self._metadata.requires_python or ""))
        if not self.python or not (found := interpreter_for(lock, self.python, host)):
            raise NotRun(f"there is no Python for it on {host.name}")
        pip = [sys.executable, "-m", "pip", "--python", str(found.install().entry)]
        options = [*PIP_OPTIONS, "--no-deps", "--no-cache-dir", f"--wheel-dir={output}"]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        outcome = capture([*pip, "wheel", *options, self.file], env=environment, tied=True)
        if outcome.succeeded:
            return f"pip made {next(output.glob('*.whl')).name}"
        raise_if_disk_error(outcome.stdout + outcome.stderr, temporary_folder())
        for pattern, compiler in _COMPILERS.items():
            if any(re.fullmatch(pattern, name) for name in self._names) and not shutil.which(
                compiler
            ):
                raise NotRun(f"it needs {compiler}, which is not on PATH")
        errors = re.findall(r"(?m)^\s*(.*(?:error|Error)\b:.*)", outcome.stdout + outcome.stderr)
        causes = "".join(f"\n    {line}" for line in errors if "subprocess-exited" not in line)
        raise Rejected(f"pip {outcome.ending}:{causes[:2000] or outcome.tail}")
