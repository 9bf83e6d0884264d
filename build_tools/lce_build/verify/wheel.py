"""The checks on a wheel, in order: inspection, installation, known answers, imports and tests."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from packaging.metadata import Metadata
from packaging.tags import platform_tags

from lce_build.config.plan import Plan
from lce_build.config.tool_lock import Lock
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import RUNNABLE_PYTHONS, Python
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.console import say
from lce_build.toolchains.pythons import runnable_python
from lce_build.verify import archive, binaries, python_api
from lce_build.verify.binary import Binary
from lce_build.verify.checklist import Checklist, Checks, checking
from lce_build.verify.extension_modules import ExtensionModules
from lce_build.verify.inspection import Inspection, StrictInspection
from lce_build.verify.known_answers import KnownAnswers, expected_exports
from lce_build.verify.machines import Machine, machine_for
from lce_build.verify.project_tests import Tests
from lce_build.verify.report import Check, NotRun, Rejected, Report
from lce_build.verify.running import check_exit_code, run_on_each_cpu
from lce_build.verify.script_python import SCRIPT_PYTHON, pins_of, script_python
from lce_build.verify.symbols import check_symbols
from lce_build.verify.tags import oldest_system, python_for
from lce_build.verify.target_python import USUAL_GLIBC, Environment, TargetPython


def verify_wheel(
    file: Path, lock: Lock, python: Python | None, tests: Tests, plan: Plan | None = None
) -> Report:
    """Verifies any wheel. Without a `python`, the wheel's tags choose one.

    `plan` is that of the wheel's own project. If it has known answers, they are checked too.
    """
    plan = plan if plan and plan.verify_section else None
    with checking(file, Inspection.target_of(file)) as checklist:
        kind = StrictInspection if plan else Inspection
        inspection = kind(file.absolute(), checklist.scratch / "binaries")
        if inspection.run(checklist):
            WheelRun(inspection, lock, python, tests, checklist, plan).run()
    return checklist.report()


@dataclass
class WheelRun:
    """Installs and runs a wheel that has passed inspection."""

    wheel: Inspection
    lock: Lock
    python: Python | None
    tests: Tests
    checklist: Checklist
    plan: Plan | None = None
    """Set only if the wheel has known answers."""

    def run(self, *, on_the_oldest: bool = True) -> None:
        checklist, plan = self.checklist, self.plan
        if plan and self._platform.system != "linux":
            expected = partial(self._expected_exports, plan)
            checklist.run("exports", partial(binaries.check_exports, self._code, expected))
        if checklist.has_failure:
            return
        with ExitStack() as stack:
            if not (machine := checklist.obtain("machine", partial(self._start, stack))):
                self._check_without_running()
            elif environment := checklist.obtain("install", partial(self._install, machine)):
                checklist.method = machine.method
                if plan:
                    answers = partial(self._known_answers, plan, environment)
                    commands = partial(self._commands, plan, environment)
                    run_on_each_cpu(
                        environment.machine, self._platform, checklist, answers, commands
                    )
                if not checklist.has_failure:
                    self._import_and_test(machine, environment, on_the_oldest)

    @cached_property
    def _metadata(self) -> Metadata:
        return archive.read_metadata(self.wheel.file)

    @property
    def _requires_python(self) -> str:
        return str(self._metadata.requires_python or "")

    @property
    def _platform(self) -> Platform:
        host, promised = PLATFORMS[host_name()], self.wheel.platforms
        return host if self.wheel.is_pure or host in promised else promised[0]

    @property
    def _code(self) -> list[Binary]:
        return [binary for binary in self.wheel.code if binary.platform == self._platform.code]

    @property
    def _glibc(self) -> tuple[int, int]:
        """The oldest glibc that the wheel's tags promise."""
        tags = [tag for tag in self.wheel.tags if tag.startswith("many")]
        return oldest_system(tags) or USUAL_GLIBC

    def _expected_exports(self, plan: Plan) -> set[str] | None:
        requirements, folder = self._metadata.requires_dist or [], self.checklist.scratch / "script"
        python = script_python(plan, requirements, self._requires_python, folder)
        return expected_exports(python.then(plan.verify.known_answers))

    def _start(self, stack: ExitStack) -> Machine:
        if not self.wheel.is_pure and not self.wheel.platforms:
            raise NotRun("lce-build cannot run code for that platform, so it was only inspected")
        platform = self._platform
        machine = stack.enter_context(machine_for(platform.name, required=bool(self.plan)))
        if self.plan and not machine.emulator and not {*self.wheel.tags} & {*platform_tags()}:
            raise Rejected(f"this {host_name()} machine is too old for it. Use a newer one.")
        runnable = [
            python
            for python in RUNNABLE_PYTHONS.values()
            if runnable_python(self.lock, python, platform)
        ]
        preferred, pins = (SCRIPT_PYTHON, pins_of(self.plan)) if self.plan else (None, None)
        try:
            file, folder = self.wheel.file, self.checklist.scratch / "environment"
            python = python_for(file, self._requires_python, self.python, runnable, preferred)
            pip = self.tests.pip_settings()
            self._target = TargetPython(self.lock, python, platform, folder, pins, pip)
        except NotRun as reason:
            if self.plan:
                raise Rejected(f"{reason}, so its known answers cannot be checked") from None
            raise
        self._requirements = self._target.pip().requirements(self._metadata)
        return machine

    def _check_without_running(self) -> None:
        if self.checklist.has_failure:
            return
        if self.wheel.code:
            check = partial(check_symbols, self._code, self._platform, self.lock)
            self.checklist.run("symbols", check)
        if self.tests.command:
            self.checklist.checks.append(Check("tests", None, "the wheel cannot run here"))

    def _install(self, machine: Machine) -> Environment:
        # An emulator can give the known answers the oldest glibc that the wheel promises.
        least = (2, 17) if self.plan and machine.emulator else USUAL_GLIBC
        self._target.install(self.wheel.file)
        return self._target.environment(machine, max(self._glibc, least), self._requirements)

    def _known_answers(self, plan: Plan, environment: Environment, on: Machine) -> KnownAnswers:
        python = environment.python(plan.root, plan.verify.timeout_seconds)
        script = python.then(plan.verify.known_answers)
        return KnownAnswers(on, self.checklist.target, script, plan.verify)

    def _commands(self, plan: Plan, environment: Environment, machine: Machine) -> Checks:
        def check(command: Sequence[str]) -> str:
            name, job = command[0], environment.python(plan.root, plan.verify.timeout_seconds)
            if not (program := environment.programs.get(name.removesuffix(".exe"))):
                raise Rejected(f"the wheel installs no program named {name}")
            if self._platform.system != "windows" and not os.access(program.file, os.X_OK):
                raise Rejected(f"{name} is installed without the executable bit")
            if not program.is_python:
                if program.is_script and machine.emulator:
                    raise NotRun("an emulator runs only machine code and Python scripts")
                job = replace(job, command=())
            job = job.then(str(program.file), *command[1:])
            return check_exit_code(machine, job, self.checklist.target)

        checks = {}
        for number, command in enumerate(plan.verify.commands, start=1):
            name = f"run {command[0]}"
            checks[f"{name} ({number})" if name in checks else name] = partial(check, command)
        return checks

    def _import_and_test(self, machine: Machine, environment: Environment, oldest: bool) -> None:
        checklist, where = self.checklist, machine.description
        files = python_api.module_names(self._code, self._target.python, self._platform)
        plain = python_api.plain_library_names(self._code)
        modules = ExtensionModules(files, plain, self._target, self._requirements, self._glibc)
        if files or not self.plan:
            checklist.run("import", partial(modules.import_all, environment), where)
        if checklist.has_failure:
            return
        if files and oldest and self._platform.system == "linux":
            checklist.run("oldest system", partial(modules.import_on_the_oldest, machine))
        if self.tests.command:
            checklist.run("tests", partial(self._test, machine), where)

    def _test(self, machine: Machine) -> str:
        # The tests' requirements come only now, as they could hide an undeclared dependency.
        tests, own, glibc = self.tests, self._requirements, max(self._glibc, USUAL_GLIBC)
        needed = self._target.pip().requirements(self._metadata, tests.requires, tests.extras)
        more = [requirement for requirement in needed if requirement not in own]
        outcome = self._target.environment(machine, glibc, own, more).run_tests(
            tests, self.wheel.file
        )
        say(outcome.stdout + outcome.stderr)
        lines = (outcome.stdout + outcome.stderr).strip().splitlines()
        if not outcome.succeeded:
            tail = "".join(f"\n    {line}" for line in lines[-20:])
            raise Rejected(f"the test command {outcome.ending}:{tail}")
        return (lines or [outcome.ending])[-1].strip("= ")
