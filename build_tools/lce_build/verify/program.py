"""The checks on a standalone program, in order."""

import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from lce_build.config.plan import Plan
from lce_build.config.toml_file import read_pyproject
from lce_build.platforms.table import Platform
from lce_build.verify import binaries, elf, macho, pe
from lce_build.verify.binary import Binary, check_libraries
from lce_build.verify.checklist import Checks, checking
from lce_build.verify.known_answers import KnownAnswers
from lce_build.verify.machines import USUAL_SECONDS, Invocation, Machine, machine_for
from lce_build.verify.report import Check, Rejected, Report
from lce_build.verify.running import check_exit_code, run_on_each_cpu
from lce_build.verify.script_python import script_python

_ONLY_INSPECTED = "it was only inspected. To run it, add `program.test_arguments` to release.yaml."


def verify_program(
    file: Path, platform: Platform, plan: Plan, arguments: Sequence[str] | None
) -> Report:
    """Inspects a program, and runs it on the plan's known answers and with `arguments`, if any."""
    with checking(file, platform.name) as checklist, ExitStack() as stack:
        program = _Program(file, platform, plan, arguments, checklist.scratch)
        is_sound = checklist.run("architecture", program.check_architecture)
        if not is_sound or not checklist.run_in_order(program.checks_for_its_system()):
            return checklist.report()
        if arguments is None and not plan.verify_section:
            checklist.checks.append(Check("run", None, _ONLY_INSPECTED))
            return checklist.report()
        # A static program runs on any Linux, whichever C library it was built with.
        start = partial(stack.enter_context, machine_for(platform.code))
        machine = checklist.obtain("machine", start)
        if machine and checklist.run("install", program.install):
            checklist.method = machine.method
            known_answers = program.known_answers if plan.verify_section else None
            run_on_each_cpu(machine, platform, checklist, known_answers, program.commands)
    return checklist.report()


@dataclass
class _Program:
    file: Path
    platform: Platform
    plan: Plan
    arguments: Sequence[str] | None
    scratch: Path
    job: Invocation = field(init=False)
    python: Invocation = field(init=False)

    @cached_property
    def code(self) -> list[Binary]:
        copy = shutil.copyfile(self.file, self.scratch / "binary")
        return binaries.read_binaries(self.file.name, copy)

    def check_architecture(self) -> str:
        return binaries.check_architecture(self.code, self.platform.code)

    def checks_for_its_system(self) -> Checks:
        if self.platform.system == "linux":
            return {"static": partial(elf.check_static, self.code[0])}
        if self.platform.system == "windows":
            return {"libraries": partial(check_libraries, self.code, pe.comes_with_windows)}
        return macho.checks(self.code, {self.platform.name: self.platform.oldest})

    def install(self) -> str:
        """Makes a copy to run, since a download has lost its executable bit."""
        folder, settings = self.scratch / "program", self.plan.verify_section
        folder.mkdir()
        copy = shutil.copyfile(self.file, folder / self.file.name)
        copy.chmod(0o755)
        seconds = settings.timeout_seconds if settings else USUAL_SECONDS
        self.job = Invocation((str(copy),), folder, seconds)
        if settings:
            project = read_pyproject(self.plan.root).get("project", {})
            try:
                requirements = list(map(Requirement, project.get("dependencies", [])))
            except InvalidRequirement as error:
                raise Rejected(f"pyproject.toml has an invalid dependency: {error}") from None
            required = project.get("requires-python", "")
            self.python = script_python(self.plan, requirements, required, self.scratch / "script")
        return "alone, into an empty folder"

    def known_answers(self, machine: Machine) -> KnownAnswers:
        script = self.python.then(
            str(self.plan.root.absolute() / self.plan.verify.known_answers),
            "--program",
            json.dumps([*machine.launcher, *self.job.command]),
        )
        script = replace(script, cwd=self.job.cwd)
        return KnownAnswers(machine, self.platform.name, script, self.plan.verify, self.job)

    def commands(self, machine: Machine) -> Checks:
        if self.arguments is None:
            return {}
        job = replace(self.job.then(*self.arguments), cwd=self.plan.root)
        return {"run": partial(check_exit_code, machine, job, self.platform.name)}
