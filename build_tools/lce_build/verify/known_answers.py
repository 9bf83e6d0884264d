"""Runs a project's known-answer script. docs/verification.md gives the protocol."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lce_build.config.plan import VerifyPlan
from lce_build.system.process import Outcome
from lce_build.verify.crashes import describe_failure
from lce_build.verify.machines import Invocation, Machine, this_machine
from lce_build.verify.report import Answer, Rejected

_PROTOCOL_VERSION = 1


@dataclass
class KnownAnswers:
    machine: Machine
    target: str
    script: Invocation
    settings: VerifyPlan
    program: Invocation | None = None
    """The standalone program under test, if any. `machine` then runs it, and not the script."""
    kernel_paths: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)

    def list_kernel_paths(self) -> str:
        job = self.script.then("list")
        outcome = self._run(job)
        self._require_success(job, outcome, f"for {self.target}")
        match [message for message in _messages(outcome) if "starting" not in message]:
            case [{"version": version, "kernel_paths": [_, *_] as paths}] if (
                version == _PROTOCOL_VERSION
            ):
                self.kernel_paths = [str(path) for path in paths]
                return ", ".join(self.kernel_paths)
        raise Rejected(
            f'`{self.settings.known_answers} list` must print {{"version": {_PROTOCOL_VERSION}, '
            f'"kernel_paths": [...]}} with at least one path{outcome.tail}'
        )

    def check(self, kernel_path: str) -> str:
        """Checks one path in a process of its own, so that a crash or hang spares the others."""
        job = self.script.then("run", kernel_path, *map(str, self.settings.threads))
        outcome = self._run(job)
        answers = [
            replace(_answer(message), machine=self.machine.description)
            for message in _messages(outcome)
            if not message.keys() & {"starting", "exit_code"}
        ]
        self.answers += answers
        self._require_success(job, outcome, f"on the {kernel_path} path for {self.target}")
        return judge(answers, kernel_path, self.settings.threads)

    def _run(self, job: Invocation) -> Outcome:
        return (replace(self.machine, launcher=()) if self.program else self.machine).run(job)

    def _require_success(self, job: Invocation, outcome: Outcome, during: str) -> None:
        if outcome.succeeded:
            return
        messages = _messages(outcome)
        match messages:
            case [*_, {"exit_code": int(code)}]:
                outcome, messages = replace(outcome, exit_code=code), messages[:-1]
        unfinished = messages[-1] if messages and "starting" in messages[-1] else {}
        if unfinished:
            during = f"while running {unfinished['starting']} {during}"
        subject, machine = self.settings.known_answers, self.machine
        match unfinished:
            case {"arguments": list(arguments), "variables": dict(variables)} if self.program:
                variables = {name: str(value) for name, value in variables.items()}
                job = replace(self.program.then(*map(str, arguments)), variables=variables)
                subject = "the program"
            case _ if self.program:
                machine = this_machine()
        # The protocol's lines would only crowd out the rest.
        others = (line for line in outcome.stdout.splitlines() if not line.startswith("{"))
        outcome = replace(outcome, stdout="\n".join(others))
        raise Rejected(f"{subject} {describe_failure(machine, job, outcome, during)}")


def expected_exports(script: Invocation) -> set[str] | None:
    """The names that the script lists, or None if it lacks this optional command."""
    match _messages(this_machine().run(script.then("exports"))):
        case [{"exports": list(names)}]:
            return set(map(str, names))
    return None


def judge(answers: Sequence[Answer], kernel_path: str, threads: Sequence[int]) -> str:
    """Summarizes one kernel path's answers. Raises Rejected unless all are there and right."""
    if not answers:
        raise Rejected("the script checked no model")
    if others := sorted({answer.kernel_path for answer in answers} - {kernel_path}):
        raise Rejected(f"{kernel_path} was asked for, but {', '.join(others)} ran")
    models = sorted({answer.model for answer in answers})
    seen = {(answer.model, answer.threads) for answer in answers}
    problems = [
        f"{model} was not run with threads={count}"
        for model in models
        for count in threads
        if (model, count) not in seen
    ]
    problems += [
        f"{answer.model} is wrong with threads={answer.threads}: "
        + ("NaN, infinite or misshapen" if answer.error is None else f"error {answer.error:.2g}")
        for answer in answers
        if not answer.passed
    ]
    if problems:
        raise Rejected("\n".join(problems))
    largest = {m: max(each.error or 0.0 for each in answers if each.model == m) for m in models}
    return "largest error: " + ", ".join(f"{model} {error:.2g}" for model, error in largest.items())


def _messages(outcome: Outcome) -> list[dict[str, Any]]:
    """The lines that are JSON objects. A library may print others."""
    messages = []
    for line in outcome.stdout.splitlines():
        try:
            message = json.loads(line)
        except ValueError:
            continue
        if isinstance(message, dict):
            messages.append(message)
    return messages


def _answer(message: dict[str, Any]) -> Answer:
    match message:
        case {
            "kernel_path": str(kernel_path),
            "threads": int(threads),
            "model": str(model),
            "error": int() | float() | None as error,
            "passed": bool(passed),
        }:
            if error is None or not math.isfinite(error):
                return Answer(kernel_path, threads, model, None, passed=False)
            return Answer(kernel_path, threads, model, error, passed)
    raise Rejected(f"the script printed a malformed result: {json.dumps(message)}")
