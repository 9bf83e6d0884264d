"""Makes a clean environment of a target's pinned Python, and installs a wheel in it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path
from subprocess import list2cmdline

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lce_build.config.tool_lock import Lock
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import Python
from lce_build.platforms.table import PLATFORMS, WINE, Platform
from lce_build.system.files import write_atomically
from lce_build.system.process import Outcome, capture
from lce_build.toolchains import musl_python
from lce_build.toolchains.pip_settings import PipSettings
from lce_build.toolchains.provision import Installed, is_installed, provision
from lce_build.toolchains.pythons import runnable_python
from lce_build.verify.archive import platforms_of
from lce_build.verify.binaries import read_binaries
from lce_build.verify.dependencies import Pip
from lce_build.verify.interpreters import BUILT, interpreter_for
from lce_build.verify.machines import USUAL_SECONDS, Invocation, Machine
from lce_build.verify.project_tests import Tests
from lce_build.verify.report import Method, NotRun
from lce_build.verify.wine import windows_path
from lce_build.verify.wine_dlls import add_missing_dlls

USUAL_GLIBC = (2, 28)
"""What the wheels of most dependencies need."""

# Windows finds the wheel through PYTHONPATH, which `python -I` or `-E` would ignore.
_KEEP_PATH = (
    b"import os, sys; sys.path[:0] = os.environ['LCE_BUILD_SITES'].split(';') "
    b"if sys.flags.ignore_environment and 'LCE_BUILD_SITES' in os.environ else []\n"
)
_ENTRY_POINT = """\
import functools, importlib, sys
sys.argv[0] = {name!a}
sys.exit(functools.reduce(getattr, {path!a}, importlib.import_module({module!a}))())
"""


@dataclass(frozen=True)
class Program:
    """A program that a wheel installs."""

    file: Path
    is_python: bool
    is_script: bool = True
    loader: Path | None = None
    """Stands in for the loader that the program names, which this machine may lack."""

    @property
    def command(self) -> list[str]:
        return [str(path) for path in (self.loader, self.file) if path]


@dataclass(frozen=True)
class Environment:
    description: str
    machine: Machine
    executable: Path
    """The Python for `machine` to run. A debugger needs this, and not a script that starts it."""
    variables: Mapping[str, str]
    scripts: Path
    """Has a command for Python and for each program, which starts the emulator if there is one."""
    site: Path
    programs: Mapping[str, Program]
    """The wheel's own programs, by name."""

    def python(self, cwd: Path, timeout_seconds: float) -> Invocation:
        """Starts Python with neither `cwd` nor the script's folder on its import path."""
        command = (str(self.executable), "-I", "-X", "faulthandler")
        return Invocation(command, cwd, timeout_seconds, self.variables)

    def run_python(self, *arguments: str | Path) -> Outcome:
        """Runs Python so that it can start `sys.executable`, even in an emulator."""
        python = self.executable if os.name == "nt" else self.scripts / "python"
        command = tuple(map(str, (python, *arguments)))
        return self._run_directly(Invocation(command, self.scripts, USUAL_SECONDS, self.variables))

    def run_tests(self, tests: Tests, wheel: Path) -> Outcome:
        own = self.variables["PATH"].removesuffix(os.pathsep + os.defpath)
        path = os.pathsep.join([own, *map(str, tests.refusals), os.environ["PATH"]])
        variables = {**self.variables, **self.machine.variables, "PATH": path}
        shell = replace(self.machine, launcher=(), variables={})  # Wine's would replace that PATH.
        variables |= tests.variables(variables)
        if (sites := self.variables.get("PYTHONPATH")) and variables["PYTHONPATH"] != sites:
            variables["PYTHONPATH"] += f";{sites}"  # That is how Windows finds the wheel.
        steps = tests.steps(wheel)
        if os.name != "nt" and len(steps) > 1:
            # In one process tree, so that a server which the first step starts serves the tests.
            lines = [
                f"cd {shlex.quote(str(at))} && /bin/sh -c {shlex.quote(do)}" for do, at in steps
            ]
            steps = [(" && ".join(lines), tests.folder)]
        for text, folder in steps:
            if os.name == "nt":
                script = self.scripts / "the-tests.cmd"
                script.write_text(f"@echo off\n{text}\n", encoding="oem")
            command = ("cmd", "/c", str(script)) if os.name == "nt" else ("/bin/sh", "-c", text)
            job = Invocation(command, folder, tests.timeout_seconds, variables)
            if not (outcome := shell.run(job)).succeeded:
                break
        return outcome

    def _run_directly(self, job: Invocation) -> Outcome:
        return replace(self.machine, launcher=()).run(job)


@dataclass
class TargetPython:
    """A pinned Python, and the folder of its environment."""

    lock: Lock
    python: Python
    platform: Platform
    folder: Path
    pins: Path | None = None
    """The file that pins the wheel's own dependencies by hash."""
    pip_settings: PipSettings = field(default_factory=PipSettings)

    def __post_init__(self) -> None:
        if not (found := interpreter_for(self.lock, self.python, self.platform)):
            raise NotRun(f"there is no Python {self.python.name} for {self.platform.name}")
        self._interpreter = found
        self._site = self.folder / f"lib/python{self.python.name}/site-packages"

    @cached_property
    def _installed(self) -> Installed:
        return self._interpreter.install()

    @property
    def missing_modules(self) -> tuple[str, ...]:
        """The standard modules that this Python lacks, and that a user's would have."""
        return musl_python.MISSING_MODULES if self._interpreter.source == BUILT else ()

    def pip(self, glibc: tuple[int, int] = USUAL_GLIBC) -> Pip:
        return Pip(self.python, self.platform, glibc, self.pip_settings)

    def install(self, wheel: Path) -> None:
        own = [f"--platform={tag}" for tag in platforms_of(wheel)]
        self.pip().install(self._site, *own, "--no-deps", "--no-index", wheel)

    def environment(
        self,
        machine: Machine,
        glibc: tuple[int, int],
        requirements: Sequence[Requirement],
        for_tests: Sequence[Requirement] = (),
    ) -> Environment:
        """Sets the folder up for `machine`. That ends any earlier environment, but keeps the wheel.

        `for_tests` are further requirements, which need no pins.
        """
        dependencies = self._dependencies(glibc, requirements, for_tests)
        if machine.emulator and machine.emulator is not WINE:
            self._compile_bytecode(dependencies)
        scripts = self.folder / "bin"
        shutil.rmtree(scripts, ignore_errors=True)
        scripts.mkdir(parents=True)
        self._site.mkdir(parents=True, exist_ok=True)
        if self.platform.system == "windows":
            executable = self._installed.entry
            variables = self._set_up_windows(machine, dependencies)
        else:
            executable = scripts / ".python"
            variables = self._set_up_venv(machine, dependencies, executable)
            if machine.emulator and not self.platform.is_musl:
                machine = self._with_glibc(machine, glibc)
        folders = [scripts, self._installed.root] if os.name == "nt" else [scripts]
        variables["PATH"] = os.pathsep.join([*map(str, folders), os.defpath])

        python = executable if os.name == "nt" else scripts / "python"
        if os.name != "nt":
            self._write_python(python, machine, executable, variables)
        others = [found for site in dependencies[::-1] for found in self._programs_in(site)]
        own = dict(self._programs_in(self._site))
        for name, program in {**dict(others), **own}.items():
            launcher = () if program.is_script else machine.launcher
            runner = (str(python),) if program.is_python else launcher
            _write_script(scripts / name, [*runner, *program.command])
        description = f"into a clean environment of Python {self.python.name}"
        description += f" for {self.platform.name}"
        return Environment(description, machine, executable, variables, scripts, self._site, own)

    def glibcs_from(self, oldest: tuple[int, int]) -> list[tuple[int, int]]:
        """The versions of glibc, from `oldest` on, that there is a pinned system for."""
        pattern = rf"glibc-2_(\d+)-{self.platform.name}"
        matches = filter(None, (re.fullmatch(pattern, tool.name) for tool in self.lock.tools))
        return sorted(version for match in matches if (version := (2, int(match[1]))) >= oldest)

    def _dependencies(
        self, glibc: tuple[int, int], own: Sequence[Requirement], for_tests: Sequence[Requirement]
    ) -> list[Path]:
        """The folders to import from, in order, so that a pinned version hides any other."""
        packaged = distributions(path=list(map(str, self._debian_sites())))
        provided = dict(sorted((str(canonicalize_name(d.name)), d.version) for d in packaged))
        pip = self.pip(glibc)
        if not self.pins:
            return [pip.cached([*own, *for_tests], None, provided)]
        return [pip.cached(own, self.pins, provided), pip.cached(for_tests, None, provided)]

    def _compile_bytecode(self, folders: Sequence[Path]) -> None:
        """Spares an emulated Python that work, if this machine has the same version."""
        own = runnable_python(self.lock, self.python, PLATFORMS[host_name()])
        if own and is_installed(own, host_name()):
            capture([provision(own).entry, "-I", "-m", "compileall", "-qq", *folders])

    def _programs_in(self, site: Path) -> Iterator[tuple[str, Program]]:
        loader = musl_python.loader_in(self._installed.root, self.platform)
        for name, program in _programs_in(site, self.folder / "bin"):
            is_code = self._interpreter.source == BUILT and not program.is_script
            binaries = read_binaries(name, program.file) if is_code else []
            is_dynamic = any(f"/lib/{loader.name}" in binary.libraries for binary in binaries)
            yield name, replace(program, loader=loader) if is_dynamic else program

    def _debian_sites(self) -> Iterable[Path]:
        return self._installed.root.glob("usr/lib/python3/dist-packages")

    def _set_up_windows(self, machine: Machine, dependencies: Sequence[Path]) -> dict[str, str]:
        """Returns the environment variables that Python needs."""
        if machine.method is Method.EMULATED:
            # `platform` can do without it, and it calls a function that Wine 8 lacks.
            (self._site / "_wmi.py").write_text("raise ImportError")
        if not (hook := self._installed.root / "Lib/site-packages/lce-build.pth").exists():
            write_atomically(hook, _KEEP_PATH)
        path = ";".join(map(windows_path if machine.emulator else str, [self._site, *dependencies]))
        variables = {"PYTHONPATH": path, "LCE_BUILD_SITES": path, "PYTHONNOUSERSITE": "1"}
        if machine.emulator:
            add_missing_dlls(machine.variables, self.lock)
            variables["PYTHONUTF8"] = "1"
        return variables

    def _set_up_venv(
        self, machine: Machine, dependencies: Sequence[Path], executable: Path
    ) -> dict[str, str]:
        """Returns the environment variables that Python needs."""
        root, entry = self._installed.root, self._installed.entry
        (self.folder / "pyvenv.cfg").write_text(f"home = {entry.parent}\n", encoding="utf-8")
        executable.symlink_to(entry)
        # As code, since the encoding of a plain path in this file depends on the locale.
        sites = [*dependencies, *self._debian_sites()]
        lines = [f"import site; site.addsitedir({str(site)!a})\n" for site in sites]
        (self._site / "dependencies.pth").write_text("".join(lines))
        # Debian's Python would look only in dist-packages.
        if not (debian := self.folder / "lib/python3").exists():
            debian.mkdir()
            (debian / "dist-packages").symlink_to(self._site)
        if self._interpreter.source == BUILT:
            return {"LD_LIBRARY_PATH": ""}  # This machine's would lead to libraries for glibc.
        if self._interpreter.source != "debian" or machine.emulator:
            return {}
        # What was pinned with it, such as NumPy's BLAS. glibc lies elsewhere.
        patterns = ("usr/lib/*-linux-*", "usr/lib/*/blas", "usr/lib/*/lapack")
        return {"LD_LIBRARY_PATH": ":".join(str(d) for each in patterns for d in root.glob(each))}

    def _write_python(
        self, python: Path, machine: Machine, executable: Path, variables: Mapping[str, str]
    ) -> None:
        if machine.emulator is WINE:
            # Set again here, since a test command may have a PYTHONPATH of its own.
            path = f"PYTHONPATH={variables['PYTHONPATH']}"
            _write_script(python, ["env", path, *machine.launcher, str(executable)])
        elif machine.emulator:
            # With -0, sys.executable is this script, which tests can start.
            _write_script(python, [*machine.launcher, "-0", str(python), str(executable)])
        else:
            python.symlink_to(self._installed.entry)
        for name in ("python3", f"python{self.python.version}"):
            python.with_name(name).symlink_to(python)

    def _with_glibc(self, machine: Machine, glibc: tuple[int, int]) -> Machine:
        root = self._installed.root
        if self._interpreter.source == "debian":
            return machine.with_sysroot(root)
        minor = (self.glibcs_from(glibc) or self.glibcs_from((2, 0))[-1:])[0][1]
        system = provision(self.lock.tool(f"glibc-2_{minor}-{self.platform.name}"))
        return machine.with_sysroot(system.entry, system.root / "lib", root / "lib")


def _programs_in(site: Path, scripts: Path) -> Iterator[tuple[str, Program]]:
    """Lists the programs by name. A later one replaces an earlier one of the same name."""
    for file in filter(Path.is_file, site.glob("bin/*")):
        with file.open("rb") as content:
            start = content.readline(1024)
        is_script = start.startswith(b"#!")
        program = Program(file, is_script and b"python" in start, is_script)
        yield file.name.removesuffix(".exe"), program
    # pip's own launchers for these would start the Python that ran pip.
    for distribution in distributions(path=[str(site)]):
        for entry in distribution.entry_points.select(group="console_scripts"):
            parts = {"name": entry.name, "module": entry.module, "path": entry.attr.split(".")}
            # A file, since `-c` would put the current folder on the import path.
            script = scripts / f".{entry.name}.py"
            script.write_text(_ENTRY_POINT.format(**parts))
            script.chmod(0o755)
            yield entry.name, Program(script, is_python=True)


def _write_script(path: Path, command: Sequence[str]) -> None:
    if os.name == "nt":
        path.with_name(f"{path.name}.cmd").write_text(
            f"@{list2cmdline(command)} %*", encoding="oem"
        )
        return
    path.unlink(missing_ok=True)  # It may be a link to the interpreter.
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
    path.chmod(0o755)
