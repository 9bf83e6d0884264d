"""Runs a workflow with act, and follows its jobs."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from rich.text import Text

from lce_build.rehearsal.stand_ins import ACTIONS, RUNNER_LINE
from lce_build.system.console import printable, say
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import Outcome, capture
from lce_build.system.process_tree import ProcessTree

WORKFLOW = ".github/workflows/release.yml"
NOT_RUN = ("not run", "nothing here can stand in for its runner")

# What a job needs of this machine to reach the registries. It gets nothing else.
_INHERITED = re.compile(
    r"PATH|LANG|LC_ALL|TMPDIR|LD_LIBRARY_PATH|CONDA_CHANNEL_ALIAS|DEBIAN_MIRROR"
    r"|PIP_\w+|SSL_CERT_\w+|\w+_CA_BUNDLE|(?i:\w+_proxy)"
)
_PIP_SETTINGS = r"^global\.((?:extra-)?index-url|cert|proxy|trusted-host)='(.*)'$"
_MOST_JOBS = 256
_REPLAYED = "replayed"


@dataclass
class JobRun:
    id: str
    """The key of the job in the workflow, which a matrix's jobs share."""
    name: str
    result: str = "skipped"
    how: str = ""
    started: float | None = None
    seconds: float | None = None
    failure: str = ""
    """The end of what its first failed step printed, indented to follow a sentence."""
    printed: list[str] = field(default_factory=list)
    """By the step that is running."""
    outputs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Workflow:
    names: dict[str, str]
    """Each job's name, by its key."""
    actions: set[str]
    """From the marketplace, as OWNER/NAME@VERSION."""
    labels: set[str]
    """The runners that it names itself."""


def read_workflow(root: Path) -> Workflow:
    """Reads the workflow, and refuses an action with no stand-in, which act would try to fetch."""
    actions, labels = set(), set()
    for file, each in _jobs_and_steps(root, root / WORKFLOW):
        if "${{" not in (label := str(each.get("runs-on", "${{"))):
            labels.add(label)
        if (used := each.get("uses", "./")).startswith("./"):
            continue
        name = used.partition("@")[0]
        if name not in ACTIONS:
            raise UsageError(f"{file} uses {name}. A rehearsal has only {', '.join(ACTIONS)}.")
        if unknown := each.get("with", {}).keys() - ACTIONS[name].inputs.keys():
            raise UsageError(f"{file} gives {name} `{min(unknown)}`, which its stand-in lacks.")
        actions.add(used)
    jobs = _load(root / WORKFLOW).get("jobs", {})
    return Workflow({key: job.get("name", key) for key, job in jobs.items()}, actions, labels)


def _load(file: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(file.read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
        raise UsageError(f"cannot read {file}: {error}\nRestore or correct it.") from None


def _jobs_and_steps(root: Path, file: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yields the jobs and steps of a workflow or local action, and of each one that it calls."""
    document = _load(file)
    for job in [*document.get("jobs", {}).values(), document.get("runs", {})]:
        for each in [job, *job.get("steps", [])]:
            yield file, each
            if each.get("uses", "").startswith("./"):
                called = root / each["uses"]
                yield from _jobs_and_steps(
                    root, called / "action.yml" if called.is_dir() else called
                )


def run_workflow(
    act: Path,
    origin: Path,
    workflow: Workflow,
    options: list[str],
    variables: Mapping[str, str],
    scratch: Path,
    logs: Path,
) -> list[JobRun]:
    """Runs the workflow with act, and returns every job in the workflow's order."""
    # act would read the project's own settings from these files, and the user's from the home.
    options = [
        *options,
        *(f"--{kind}-file={os.devnull}" for kind in ("env", "input", "secret", "var")),
    ]
    options += ["--json", "--no-skip-checkout", "--action-offline-mode", "--no-cache-server"]
    options += ["--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1"]
    options += ["--container-daemon-socket=-", f"--concurrent-jobs={_MOST_JOBS}"]
    environment = {**_inherited_variables(), **variables, "HOME": str(scratch)}
    environment["PATH"] = os.pathsep.join([str(act.parent), environment.get("PATH", os.defpath)])
    environment["ACT_DISABLE_VERSION_CHECK"] = "1"
    logs.mkdir()
    jobs: dict[str, JobRun] = {}

    def run(file: Path) -> Outcome:
        """Runs act on a workflow file. The outcome holds the output that belongs to no job."""
        with ProcessTree(
            [act, f"--directory={origin}", f"--workflows={file}", *options],
            cwd=scratch,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                rest = [
                    line
                    for line in process.stdout or ()
                    if not _record_line(line, workflow, jobs, logs)
                ]
            except BaseException:
                process.kill_all()
                raise
        return Outcome(process.returncode, "".join(rest))

    outcome = run(origin / WORKFLOW)
    if not outcome.succeeded and all(job.result != "failure" for job in jobs.values()):
        raise BuildError(f"act {outcome.ending}, though no job failed:{outcome.tail}")
    # Unlike GitHub, act stops once a called workflow fails. Whether the later jobs run must be up
    # to their own conditions, or a workflow that publishes half a release would pass.
    document, known = _load(origin / WORKFLOW), 0
    options.append(f"--platform={_REPLAYED}=-self-hosted")
    calls = {key for key, job in document["jobs"].items() if "uses" in job}
    while (
        failed := sum(job.id in calls and job.result == "failure" for job in jobs.values())
    ) > known:
        (scratch / "rest.yml").write_text(
            yaml.safe_dump(_remaining_workflow(document, [*jobs.values()]))
        )
        if "Error: Job " not in (outcome := run(scratch / "rest.yml")).stdout:
            raise BuildError(f"act cannot run the jobs after the failure:{outcome.tail}")
        known = failed
    return [
        job
        for key, name in workflow.names.items()
        for job in sorted((job for job in jobs.values() if job.id == key), key=lambda job: job.name)
        or [JobRun(key, key if "${{" in name else name)]
    ]


def _remaining_workflow(document: dict[Any, Any], done: list[JobRun]) -> dict[str, Any]:
    """Returns the workflow, in which each finished job only replays its result and outputs."""
    jobs = dict(document["jobs"])
    for key in {job.id for job in done}:
        runs = [job for job in done if job.id == key]
        jobs[key] = {
            "name": _REPLAYED,
            "runs-on": _REPLAYED,
            "outputs": {name: value for job in runs for name, value in job.outputs.items()},
            "steps": [{"run": f"exit {int(any(job.result == 'failure' for job in runs))}"}],
        }
    # To YAML, the key `on` means true.
    return {
        "on" if key is True else key: value for key, value in {**document, "jobs": jobs}.items()
    }


def _inherited_variables() -> dict[str, str]:
    """Returns the variables that jobs inherit, with pip's settings, whose files they cannot see."""
    listing = capture([sys.executable, "-m", "pip", "config", "list"]).stdout
    settings = re.findall(_PIP_SETTINGS, listing, re.MULTILINE)
    variables = {f"PIP_{key.upper().replace('-', '_')}": value for key, value in settings}
    variables = {name: value.replace("\\n", " ") for name, value in variables.items()}
    variables |= {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    direct = variables.get("no_proxy") or variables.get("NO_PROXY")
    return {**variables, "no_proxy": ",".join(filter(None, [direct, "127.0.0.1"]))}


def _record_line(line: str, workflow: Workflow, jobs: dict[str, JobRun], logs: Path) -> bool:
    """Updates `jobs` and their logs from one line of act's log. Returns whether it is a job's."""
    try:
        entry = json.loads(line)
        path, message = entry["job"].strip(), Text.from_ansi(entry["msg"].rstrip()).plain
    except (ValueError, KeyError, TypeError):
        return False
    # WORKFLOW/JOB, or CALLER/WORKFLOW/JOB. act numbers the jobs of a matrix.
    first, *middle, last = path.split("/")
    if last == _REPLAYED:
        return True
    callers = [key for key, name in workflow.names.items() if first in (key, name)]
    if middle and callers:
        new = JobRun(callers[0], workflow.names[callers[0]])
    else:
        values = tuple(map(str, (entry.get("matrix") or {}).values()))
        is_numbered = values and not last.endswith(values)  # A matrix of one job is not.
        new = JobRun(entry["jobID"], re.sub(r"-\d+$", "", last) if is_numbered else last)
    job = jobs.setdefault(path, new)
    with (logs / (re.sub(r"[^\w.]+", "-", job.name) + ".log")).open("a", encoding="utf-8") as log:
        print(printable(message), file=log)
    if entry.get("raw_output"):
        job.printed.append(message)
    elif entry.get("level") == "error" and not job.failure:  # One of act's own.
        job.failure = Outcome(1, message).tail
    elif "stepResult" in entry:
        if entry["stepResult"] == "failure" and not job.failure:
            job.failure = Outcome(1, "\n".join(job.printed) or message).tail
        job.printed.clear()
    elif entry.get("command") == "set-output":
        job.outputs[entry["name"]] = entry["arg"]
    if message.startswith(RUNNER_LINE):
        job.how, job.started = message.removeprefix(RUNNER_LINE), time.monotonic()
        say(f"==> {job.name}: started {job.how}")
    elif "Skipping unsupported platform" in message:
        job.result, job.how = NOT_RUN
    elif result := entry.get("jobResult"):
        if result == "failure" and entry.get("matrix") and not job.failure:
            result = "success"  # act reports the whole matrix's.
        job.result, job.seconds = result, job.started and time.monotonic() - job.started
        say(f"==> {job.name}: {result}")
    return True
