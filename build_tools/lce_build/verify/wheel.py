"""The checks on a wheel, in order."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lce_build.config.plan import Plan
from lce_build.console import step
from lce_build.files import sha256_of
from lce_build.host import host_name
from lce_build.verify import archive, binaries
from lce_build.verify.environment import CleanEnvironment
from lce_build.verify.known_answers import KnownAnswers
from lce_build.verify.report import Check, Method, Rejected, Report


def verify_wheel(wheel: Path, plan: Plan) -> Report:
    wheel = wheel.absolute()
    settings = plan.verify
    checks: list[Check] = []

    with step(f"Verifying {wheel.name}") as progress, tempfile.TemporaryDirectory() as scratch:

        def passes(name: str, check: Callable[[], str]) -> bool:
            progress.detail = f"checking {name}"
            try:
                checks.append(Check(name, True, check()))
            except Rejected as rejection:
                checks.append(Check(name, False, str(rejection)))
            return checks[-1].passed

        environment = CleanEnvironment(Path(scratch), plan.root, settings.timeout_seconds)
        known = KnownAnswers(environment, settings.known_answers, settings.threads)
        # Each of these relies on the ones before it, and a wheel that fails one is never run.
        gates: dict[str, Callable[[], str]] = {
            "archive": partial(archive.check_archive, wheel),
            "record": partial(archive.check_record, wheel),
            "metadata": partial(archive.check_metadata, wheel),
            "architecture": partial(binaries.check_architecture, wheel),
            "policy": partial(binaries.check_policy, wheel),
            "install": partial(environment.install, wheel),
            "kernel paths": known.list_kernel_paths,
        }
        if all(passes(name, check) for name, check in gates.items()):
            for kernel_path in known.kernel_paths:
                passes(f"answers on {kernel_path}", partial(known.check, kernel_path))
            for command in settings.commands:
                passes(f"run {command[0]}", partial(environment.check_command, command))

    size = wheel.stat().st_size
    results = (tuple(checks), tuple(known.answers))
    host = host_name()
    return Report(wheel.name, sha256_of(wheel), size, host, Method.NATIVE, host, *results)
