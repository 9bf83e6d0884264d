"""The checks on a library archive: inspects it, and builds and runs a C program against it."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from lce_build.config import plan
from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.system.errors import UsageError
from lce_build.toolchains.provision import provision
from lce_build.verify.checklist import Checklist, Checks, checking
from lce_build.verify.library_archive import unpack
from lce_build.verify.library_compiler import Compiler, compiler_for
from lce_build.verify.library_flags import SHARED, STATIC, flags_for, libraries_of
from lce_build.verify.library_inspection import LibraryInspection
from lce_build.verify.machines import Invocation, Machine, machine_for
from lce_build.verify.report import NotRun, Rejected, Report

_TIMEOUT_SECONDS = 300


def verify_library(
    file: Path,
    target: Platform,
    root: Path,
    example: str | None,
    arguments: Sequence[str],
    lock: Lock,
    built_by: plan.Compiler = plan.Compiler.GCC,
) -> Report:
    """Without an `example`, an empty program is linked against the whole of each library."""
    if example and not (root / example).is_file():
        raise UsageError(f"the example {root / example} is missing. Name a C file of the project.")
    with checking(file, target.name) as checklist, ExitStack() as stack:
        prefix = checklist.scratch / "unpacked"
        inspection = LibraryInspection(prefix, target, root)
        first: Checks = {
            "archive": partial(unpack, file, prefix),
            "architecture": inspection.check_architecture,
            "build paths": inspection.check_build_paths,
        }
        if checklist.run_in_order(first) and checklist.run_in_order(
            inspection.checks_for_its_system()
        ):
            user = _User(prefix, target, root.absolute(), example, arguments, lock, built_by, stack)
            user.try_libraries(checklist)
    return checklist.report()


@dataclass
class _User:
    """Does what someone who downloaded the archive would."""

    prefix: Path
    target: Platform
    root: Path
    example: str | None
    arguments: Sequence[str]
    lock: Lock
    built_by: plan.Compiler
    stack: ExitStack
    _programs: list[Path] = field(default_factory=list)

    def try_libraries(self, checklist: Checklist) -> None:
        kinds = [kind for kind in (SHARED, STATIC) if libraries_of(self.prefix, self.target, kind)]
        if not kinds:
            checklist.run("link", self._lacks_libraries)
        for kind in kinds:
            if not checklist.run(f"link {kind}", partial(self._link, kind)):
                continue
            try:
                machine = self._machine_for(kind)
            except (NotRun, Rejected) as reason:
                checklist.run(f"run {kind}", partial(_raise, reason))
            else:
                checklist.method = machine.method
                checklist.run(f"run {kind}", partial(self._run, machine), machine.description)

    def _lacks_libraries(self) -> str:
        raise Rejected("lib/ holds no library to link. Install one, with install(TARGETS).")

    @cached_property
    def _compiler(self) -> Compiler:
        return compiler_for(self.target, self.lock, self.prefix.parent, self.built_by)

    def _link(self, kind: str) -> str:
        compiling, linking = flags_for(self.prefix, self.target, kind)
        if self.example:
            what, inputs = self.example, [[str(self.root / self.example)]]
        else:
            (self.prefix.parent / "empty.c").write_text("int main(void) { return 0; }\n")
            libraries = libraries_of(self.prefix, self.target, kind)
            what = f"all of {', '.join(libraries)}"
            inputs = [["../empty.c", *self._whole(library)] for library in libraries]
        system = self.target.system
        if kind == SHARED and system != "windows":
            linking.append(f"-Wl,-rpath,{'@loader_path' if system == 'macos' else '$ORIGIN'}")
        if kind == STATIC and self._compiler.is_zig and system != "macos":
            linking.append("-lunwind")  # GCC links its own unasked.
        # Windows finds a DLL beside the program.
        folder = next((dll.parent for dll in sorted(self.prefix.glob("*/*.dll"))), None)
        folder = folder or self.prefix / "lib"
        suffix = self.target.program_suffix
        self._programs = [folder / f"lce-{kind}-{number}{suffix}" for number in range(len(inputs))]
        for words, program in zip(inputs, self._programs, strict=True):
            command = [*compiling, *words, *linking, "-o", os.path.relpath(program, self.prefix)]
            outcome = self._compiler.run(*command, cwd=self.prefix)
            if not outcome.succeeded:
                raise Rejected(
                    f"{what} does not build with {self._compiler.description}:{outcome.tail}"
                )
        return f"{what}, with {self._compiler.description}"

    def _whole(self, library: str) -> list[str]:
        if not library.endswith(".a"):
            return [library] if self.target.system == "macos" else ["-Wl,--no-as-needed", library]
        if self.target.system == "macos":
            return [f"-Wl,-force_load,{library}"]
        return ["-Wl,--whole-archive", library, "-Wl,--no-whole-archive"]

    def _machine_for(self, kind: str) -> Machine:
        if not (self.target.is_musl and kind == STATIC and self._compiler.is_zig):
            return self._machine
        try:  # Zig has linked musl in, so it needs only the CPU.
            return self.stack.enter_context(machine_for(self.target.code))
        except Rejected as lack:
            raise NotRun(str(lack)) from None

    @cached_property
    def _machine(self) -> Machine:
        machine = self.stack.enter_context(machine_for(self.target.name))
        if not machine.emulator or self.target.system != "linux":
            return machine
        if not self._compiler.is_zig:
            libc, libgcc = map(self._compiler.folder_of, ("libc.so.6", "libgcc_s.so.1"))
            return machine.with_sysroot(libc.parent, libgcc)
        # The oldest pinned glibc, or else the one that comes with a Python from Debian.
        for tool in sorted(self.lock.tools, key=lambda tool: (tool.source, tool.name)):
            if tool.target == self.target.name and tool.name.startswith("glibc-"):
                return machine.with_sysroot(provision(tool).entry)
            if tool.target == self.target.name and tool.source == "debian":
                return machine.with_sysroot(provision(tool).root)
        raise NotRun(f"no C library is pinned for {self.target.name}. Install a GCC for it.")

    def _run(self, machine: Machine) -> str:
        arguments = self.arguments if self.example else ()
        for program in self._programs:
            # An inherited search path could hold another copy of the library.
            variables = {"LD_LIBRARY_PATH": ""}
            job = Invocation((str(program), *arguments), self.root, _TIMEOUT_SECONDS, variables)
            if not (outcome := machine.run(job)).succeeded:
                raise Rejected(f"{self.example or 'the program'} {outcome.ending}{outcome.tail}")
        return outcome.stdout.strip().partition("\n")[0].strip() or "exited with code 0"


def _raise(error: Exception) -> str:
    raise error
