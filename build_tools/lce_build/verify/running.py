"""Runs an artifact's code: on the machine that it is for, and then on older CPUs."""

from collections.abc import Callable
from functools import partial

from lce_build.platforms.table import Platform
from lce_build.verify.checklist import Checklist, Checks
from lce_build.verify.crashes import describe_failure
from lce_build.verify.known_answers import KnownAnswers
from lce_build.verify.machines import OLDER_CPUS, Invocation, Machine, older_machine
from lce_build.verify.report import Rejected


def run_on_each_cpu(
    machine: Machine,
    platform: Platform,
    checklist: Checklist,
    known_answers: Callable[[Machine], KnownAnswers] | None,
    commands: Callable[[Machine], Checks],
) -> None:
    def run_on(machine: Machine, suffix: str, done: set[str]) -> None:
        known, where = known_answers(machine) if known_answers else None, machine.description
        if known:
            if not checklist.run(f"kernel paths{suffix}", known.list_kernel_paths, where):
                return
            for path in known.kernel_paths:
                if path not in done:
                    checklist.run(f"answers on {path}{suffix}", partial(known.check, path), where)
            done.update(known.kernel_paths)
            checklist.answers += known.answers
        for name, check in commands(machine).items():
            checklist.run(name + suffix, check, where)

    run_on(machine, "", set())
    # A path that is right on an old CPU need not be emulated again on a newer one.
    emulated_paths: set[str] = set()
    for cpu in OLDER_CPUS.get(platform.code, ()):
        if checklist.has_failure or machine.emulator:
            return
        if older := checklist.obtain(f"machine as {cpu}", partial(older_machine, cpu)):
            run_on(older, f" as {cpu}", emulated_paths)


def check_exit_code(machine: Machine, job: Invocation, target: str) -> str:
    outcome = machine.run(job)
    if not outcome.succeeded:
        raise Rejected(describe_failure(machine, job, outcome, f"for {target}"))
    return outcome.ending
