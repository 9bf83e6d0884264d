"""Runs a project's known-answer script. docs/verification.md gives the protocol."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lce_build.process import Outcome
from lce_build.verify.environment import CleanEnvironment
from lce_build.verify.report import Answer, Rejected

_PROTOCOL_VERSION = 1


@dataclass
class KnownAnswers:
    environment: CleanEnvironment
    script: str
    threads: Sequence[int]
    kernel_paths: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)

    def list_kernel_paths(self) -> str:
        outcome = self.environment.run_python(self.script, "list")
        if not outcome.succeeded:
            raise Rejected(f"{self.script} {outcome.ending}{outcome.tail}")
        match _messages(outcome):
            case [{"version": version, "kernel_paths": [_, *_] as paths}] if (
                version == _PROTOCOL_VERSION
            ):
                self.kernel_paths = [str(path) for path in paths]
                return ", ".join(self.kernel_paths)
        raise Rejected(
            f'`{self.script} list` must print {{"version": {_PROTOCOL_VERSION}, '
            f'"kernel_paths": [...]}} with at least one path{outcome.tail}'
        )

    def check(self, kernel_path: str) -> str:
        """Uses a process of its own, so that one path's crash or hang spares the others."""
        outcome = self.environment.run_python(
            self.script, "run", kernel_path, *map(str, self.threads)
        )
        messages = _messages(outcome)
        answers = [_answer(message) for message in messages if "starting" not in message]
        self.answers += answers
        if not outcome.succeeded:
            unfinished = messages[-1].get("starting") if messages else None
            during = f" while running {unfinished}" if unfinished else ""
            raise Rejected(f"{self.script} {outcome.ending}{during}{outcome.tail}")
        return judge(answers, kernel_path, self.threads)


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
    largest = {m: max(it.error or 0.0 for it in answers if it.model == m) for m in models}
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
