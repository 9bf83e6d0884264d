"""Imports an installed wheel's extension modules, here and on the oldest system it promises."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from lce_build.platforms.table import PLATFORMS
from lce_build.verify.dependencies import Unresolvable
from lce_build.verify.machines import Machine, older_machine
from lce_build.verify.report import NotRun, Rejected, Warned
from lce_build.verify.target_python import Environment, TargetPython

_IMPORTER = Path(__file__).with_name("import_modules.py")
# The tags mean the first. Some packages need the second.
_OLDEST_X86 = ("qemu64", "Nehalem")
# A package imports such a module only where the CPU has those instructions.
_FOR_NEWER_CPUS = re.compile(r"(?i)[._](avx\w*|sse4\w*|fma\d?|x86_?64_v[2-4]|sve2?|dotprod)(\b|_)")


@dataclass(frozen=True)
class ExtensionModules:
    files: Mapping[str, str]
    """Each module's file, by its dotted name."""
    may_be_plain: Collection[str]
    """The names of those that pass if they load, and then prove to be libraries for ctypes."""
    target: TargetPython
    requirements: Sequence[Requirement]
    glibc: tuple[int, int]
    """The oldest that the wheel's tags promise."""

    @property
    def _for_any_cpu(self) -> list[str]:
        return [name for name in self.files if not _FOR_NEWER_CPUS.search(name)]

    def import_all(self, environment: Environment) -> str:
        if not self.files:
            raise NotRun("it has no extension module")
        results = [self._import(environment, self._for_any_cpu)]
        for name in sorted(self.files.keys() - self._for_any_cpu):
            try:
                results.append(self._import(environment, [name]))
            except Rejected as failure:
                if "illegal instruction" not in str(failure).lower():
                    raise
                results.append(f"{name} (not run, as it is for a newer CPU)")
        return ", ".join(filter(None, results))

    def import_on_the_oldest(self, machine: Machine) -> str:
        """Uses the oldest CPU, and the oldest glibc that the dependencies and Python allow."""
        platform = self.target.platform
        if machine.emulator:
            return self._import_on(machine)
        if platform.cpu != "x86_64":
            return self._import_on(older_machine(PLATFORMS[platform.code].emulated_cpus[0]))
        oldest, newer = map(older_machine, _OLDEST_X86)
        if self.glibc > (2, 28):  # The systems that have such a glibc need the newer CPU.
            return self._import_on(newer)
        try:
            return self._import_on(oldest)
        except Rejected:
            found = self._import_on(newer)
        raise Warned(f"it or a dependency needs x86-64-v2, which its tag does not say. It {found}")

    def _import_on(self, machine: Machine) -> str:
        if self.target.platform.is_musl:
            environment = self.target.environment(machine, self.glibc, self.requirements)
            self._import_for_any_cpu(environment, machine.description)
            return f"imports on {machine.description}; no older musl is pinned"
        reason = "no nearer version is pinned"
        for glibc in self.target.glibcs_from(self.glibc):
            try:
                environment = self.target.environment(machine, glibc, self.requirements)
            except Unresolvable:
                reason = "its dependencies have no wheels for an older one"
                continue
            if not environment.run_python("-c", "import ctypes, json").succeeded:
                reason = f"Python {self.target.python.name} does not start on an older one"
                continue
            where = f"{machine.description}, with glibc 2.{glibc[1]}"
            self._import_for_any_cpu(environment, where)
            is_promised = glibc <= max(self.glibc, (2, 17))
            return f"imports on {where}" if is_promised else f"imports on {where}; {reason}"
        raise NotRun(f"glibc 2.{self.glibc[1]}: {reason}")

    def _import_for_any_cpu(self, environment: Environment, where: str) -> None:
        try:
            self._import(environment, self._for_any_cpu)
        except Rejected as failure:
            raise Rejected(f"on {where}, {failure}") from None

    def _import(self, environment: Environment, names: Sequence[str]) -> str:
        listing = environment.site / "modules.json"
        files = {name: self.files[name] for name in names}
        listing.write_text(json.dumps([files, sorted(self.may_be_plain)]))
        outcome = environment.run_python("-X", "faulthandler", "-c", _IMPORTER.read_text(), listing)
        if not outcome.succeeded:
            raise Rejected(f"Python {outcome.ending}:{outcome.tail}")
        return outcome.stdout.splitlines()[-1]
