"""Runs an artifact's code: on the machine that it is for, and then on older CPUs."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Protocol

from lce_build.verify.checklist import Checklist, Checks
from lce_build.verify.known_answers import KnownAnswers
from lce_build.verify.machines import OLDER_CPUS, Machine, machine_for, older_machine


class Runnable(Protocol):
    def install(self, machine: Machine) -> str:
        """Comes first, and once. Returns what it did."""

    def known_answers(self, machine: Machine) -> KnownAnswers: ...

    def commands(self, machine: Machine) -> Checks: ...


def run_artifact(artifact: Runnable, platform: str, checklist: Checklist) -> None:
    with ExitStack() as stack:
        machine = _start("machine", lambda: stack.enter_context(machine_for(platform)), checklist)
        if machine is None or not checklist.run("install", partial(artifact.install, machine)):
            return
        checklist.method = machine.method
        _run_on(machine, "", artifact, checklist, set())

    # A path that is right on an old CPU need not be emulated again on a newer one.
    emulated_paths: set[str] = set()
    for cpu in OLDER_CPUS.get(platform, ()):
        if checklist.has_failure or machine.emulator:
            return
        if older := _start(f"machine as {cpu}", partial(older_machine, cpu), checklist):
            _run_on(older, f" as {cpu}", artifact, checklist, emulated_paths)


def _start(name: str, start: Callable[[], Machine], checklist: Checklist) -> Machine | None:
    machine = None

    def check() -> str:
        nonlocal machine
        machine = start()
        return machine.description

    checklist.run(name, check)
    return machine


def _run_on(
    machine: Machine, suffix: str, artifact: Runnable, checklist: Checklist, done: set[str]
) -> None:
    known = artifact.known_answers(machine)
    if not checklist.run(f"kernel paths{suffix}", known.list_kernel_paths, machine.description):
        return
    paths = [path for path in known.kernel_paths if path not in done]
    done.update(paths)
    checks: Checks = {f"answers on {path}": partial(known.check, path) for path in paths}
    for name, check in {**checks, **artifact.commands(machine)}.items():
        checklist.run(name + suffix, check, machine.description)
    checklist.answers += known.answers
