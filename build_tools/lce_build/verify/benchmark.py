"""Runs a project's benchmark on a wheel that has passed its checks."""

from functools import partial
from pathlib import Path

from lce_build.config.plan import Plan
from lce_build.verify.checklist import Checklist
from lce_build.verify.crashes import describe_failure
from lce_build.verify.machines import Invocation, Machine
from lce_build.verify.report import Method, NotRun, Rejected
from lce_build.verify.target_python import Environment


def run_benchmark(plan: Plan, environment: Environment, checklist: Checklist) -> None:
    script, report = plan.verify.benchmark, plan.verify.benchmark_report
    if script and report and not checklist.has_failure:
        job = environment.python(plan.root, plan.verify.timeout_seconds).then(script)
        check = partial(_run, environment.machine, job, checklist.file, report)
        checklist.run("benchmark", check, environment.machine.description)


def _run(machine: Machine, job: Invocation, wheel: Path, report: Path) -> str:
    if machine.method is not Method.NATIVE:
        raise NotRun("an emulator's times mean nothing")
    outcome = machine.run(job)
    if not outcome.succeeded:
        raise Rejected(describe_failure(machine, job, outcome, "in the benchmark"))
    with report.open("a", encoding="utf-8") as file:
        file.write(f"### `{wheel.name}`\n\nOn {machine.description}:\n\n{outcome.stdout}\n")
    return outcome.stdout.strip()
