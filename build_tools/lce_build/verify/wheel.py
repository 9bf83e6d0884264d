"""The checks on a wheel, in order: inspection, installation, known answers, imports and tests."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from packaging.metadata import Metadata
from packaging.requirements import Requirement
from packaging.tags import platform_tags

from lce_build.config.plan import Plan
from lce_build.config.tool_lock import Lock
from lce_build.platforms.host import host_name, host_with_libc
from lce_build.platforms.pythons import RUNNABLE_PYTHONS, Python
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.console import say
from lce_build.verify import archive, binaries, python_api
from lce_build.verify.benchmark import run_benchmark
from lce_build.verify.binary import Binary
from lce_build.verify.checklist import Checklist, Checks, checking
from lce_build.verify.dependencies import Unresolvable
from lce_build.verify.extension_modules import ExtensionModules
from lce_build.verify.inspection import Inspection, StrictInspection
from lce_build.verify.interpreters import interpreter_for
from lce_build.verify.known_answers import KnownAnswers, expected_exports
from lce_build.verify.machines import Machine, machine_for
from lce_build.verify.project_tests import Tests
from lce_build.verify.report import Check, NotRun, Rejected, Report
from lce_build.verify.running import check_exit_code, run_on_each_cpu
from lce_build.verify.script_python import SCRIPT_PYTHON, pins_of, script_python
from lce_build.verify.symbols import check_symbols
from lce_build.verify.tags import oldest_system, python_for, stable_abi_pythons
from lce_build.verify.target_python import USUAL_GLIBC, Environment, TargetPython

TestsOn = Callable[[Python], AbstractContextManager[Tests]]
"""Prepares the project's tests for one Python."""


def verify_wheel(
    file: Path,
    lock: Lock,
    python: Python | None,
    tests: Tests,
    plan: Plan | None = None,
    *,
    tests_on: TestsOn | None = None,
    is_our_build: bool = False,
) -> Report:
    """Verifies any wheel. Without a `python`, the wheel's tags choose one.

    `plan` is that of the wheel's own project. If it has known answers, they are checked too. With
    `tests_on`, an abi3 wheel also runs on the oldest and the newest Python that it claims.
    """
    plan = plan if plan and plan.verify_section else None
    with checking(file, Inspection.target_of(file)) as checklist:
        kind = StrictInspection if plan else Inspection
        inspection = kind(file.absolute(), checklist.scratch / "binaries", is_our_build)
        if inspection.run(checklist):
            WheelRun(inspection, lock, python, tests, checklist, plan, tests_on).run()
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
    tests_on: TestsOn | None = None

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
            elif self._is_foreign_musl and self._check_symbols() is False:
                return  # That spares the wait for a Python for musl.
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
                if self.tests_on and not checklist.has_failure:
                    self._run_on_both_ends(machine, self.tests_on)
                if plan:
                    run_benchmark(plan, environment, checklist)

    @cached_property
    def _metadata(self) -> Metadata:
        return archive.read_metadata(self.wheel.file)

    @property
    def _is_foreign_musl(self) -> bool:
        return self._platform.is_musl and self._platform.name != host_with_libc()

    @property
    def _requires_python(self) -> str:
        return str(self._metadata.requires_python or "")

    @property
    def _platform(self) -> Platform:
        host, promised = PLATFORMS[host_with_libc()], self.wheel.platforms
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
        # Few machines have a Python for musl, so known answers do not demand one.
        is_required = bool(self.plan) and not platform.is_musl
        machine = stack.enter_context(machine_for(platform.code, required=is_required))
        if is_required and not machine.emulator and not {*self.wheel.tags} & {*platform_tags()}:
            raise Rejected(f"this {host_name()} machine is too old for it. Use a newer one.")
        runnable = [
            python
            for python in RUNNABLE_PYTHONS.values()
            if interpreter_for(self.lock, python, platform)
        ]
        preferred, pins = (SCRIPT_PYTHON, pins_of(self.plan)) if self.plan else (None, None)
        # The Python that built a wheel need not be the only one that can run it.
        chosen = None if self.wheel.is_our_build and self.python not in runnable else self.python
        try:
            file, folder = self.wheel.file, self.checklist.scratch / "environment"
            python = python_for(file, self._requires_python, chosen, runnable, preferred)
            pip = self.tests.pip_settings()
            self._target = TargetPython(self.lock, python, platform, folder, pins, pip)
        except NotRun as reason:
            if is_required:
                raise Rejected(f"its known answers cannot be checked: {reason}") from None
            raise
        self._requirements = self._target.pip().requirements(self._metadata)
        return machine

    def _check_without_running(self) -> None:
        if self.checklist.has_failure:
            return
        self._check_symbols()
        if self.tests.command:
            self.checklist.checks.append(Check("tests", None, "the wheel cannot run here"))

    def _check_symbols(self) -> bool | None:
        if not self.wheel.code:
            return None
        check = partial(check_symbols, self._code, self._platform, self.lock)
        return self.checklist.run("symbols", check)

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
            job = job.then(*program.command, *command[1:])
            return check_exit_code(machine, job, self.checklist.target)

        checks = {}
        for number, command in enumerate(plan.verify.commands, start=1):
            name = f"run {command[0]}"
            checks[f"{name} ({number})" if name in checks else name] = partial(check, command)
        return checks

    def _modules(self, target: TargetPython) -> ExtensionModules:
        files = python_api.module_names(self._code, target.python, self._platform)
        plain = python_api.plain_library_names(self._code)
        requirements = target.pip().requirements(self._metadata)
        return ExtensionModules(files, plain, target, requirements, self._glibc)

    def _import_and_test(self, machine: Machine, environment: Environment, oldest: bool) -> None:
        checklist, where = self.checklist, machine.description
        modules = self._modules(self._target)
        if modules.files or not self.plan:
            checklist.run("import", partial(modules.import_all, environment), where)
        if checklist.has_failure:
            return
        if modules.files and oldest and self._platform.system == "linux":
            checklist.run("oldest system", partial(modules.import_on_the_oldest, machine))
        if self.tests.command:
            checklist.run("tests", partial(self._test, machine, self._target, self.tests), where)

    def _run_on_both_ends(self, machine: Machine, tests_on: TestsOn) -> None:
        """Runs an abi3 wheel on its oldest and newest Python, or on the nearest that can be had."""
        claimed, done = (
            stable_abi_pythons(self.wheel.file, self._requires_python),
            self._target.python,
        )
        older = [python for python in claimed if python < done]
        newer = [python for python in reversed(claimed) if python > done]
        for end, pythons in {"oldest": older, "newest": newer}.items():
            for python in pythons:
                try:
                    with tests_on(python) as tests:
                        self._run_on(python, machine, tests)
                    break
                except (NotRun, Unresolvable) as reason:
                    if python == pythons[0]:
                        detail = f"it claims Python {python.name}, which was not run: {reason}"
                        self.checklist.checks.append(Check(f"{end} Python", None, detail))

    def _run_on(self, python: Python, machine: Machine, tests: Tests) -> None:
        """Imports and tests with a further Python. Raises an error if that cannot be set up."""
        checklist, where = self.checklist, machine.description
        folder, pins = checklist.scratch / python.abi, self._target.pins
        target = TargetPython(self.lock, python, self._platform, folder, pins, tests.pip_settings())
        modules = self._modules(target)
        self._environment(machine, target, tests)  # First, whether all its dependencies exist.

        def install_and_import() -> str:
            target.install(self.wheel.file)
            return modules.import_all(self._environment(machine, target))

        passed = checklist.run(f"import on {python.name}", install_and_import, where)
        if tests.command and passed is not False:
            test = partial(self._test, machine, target, tests)
            checklist.run(f"tests on {python.name}", test, where)

    def _environment(
        self, machine: Machine, target: TargetPython, tests: Tests | None = None
    ) -> Environment:
        own = target.pip().requirements(self._metadata)
        more: list[Requirement] = []
        if tests:
            needed = target.pip().requirements(self._metadata, tests.requires, tests.extras)
            more = [requirement for requirement in needed if requirement not in own]
        return target.environment(machine, max(self._glibc, USUAL_GLIBC), own, more)

    def _test(self, machine: Machine, target: TargetPython, tests: Tests) -> str:
        # The tests' requirements come only now, as they could hide an undeclared dependency.
        outcome = self._environment(machine, target, tests).run_tests(tests, self.wheel.file)
        say(output := outcome.stdout + outcome.stderr)
        lines = output.strip().splitlines()
        if outcome.succeeded:
            return (lines or [outcome.ending])[-1].strip("= ")
        tail = "".join(f"\n    {line}" for line in lines[-20:])
        if wanted := {*re.findall(r"No module named '(\w+)'", output)} & {*target.missing_modules}:
            tail += (
                f"\nThe wheel may not be at fault: the Python that lce-build makes for musl lacks "
                f"{binaries.some(wanted)}. Skip the tests that need it, or see test_skip."
            )
        raise Rejected(f"the test command {outcome.ending}:{tail}")
