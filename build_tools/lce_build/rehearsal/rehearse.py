"""Rehearses one run of the release workflow, and checks what it published."""

import json
import shutil
import signal
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lce_build.config.plan import Plan
from lce_build.platforms.host import host_name
from lce_build.rehearsal import github
from lce_build.rehearsal.act import NOT_RUN, JobRun, Workflow, read_workflow, run_workflow
from lce_build.rehearsal.cross_compiling import substitute
from lce_build.rehearsal.origin import (
    BRANCH,
    Scope,
    git,
    make_origin,
    redirect,
    rehearsed_release_file,
)
from lce_build.rehearsal.published import Published
from lce_build.rehearsal.runners import LINUX, Runners, system_of
from lce_build.rehearsal.servers import GitHubServer, package_index, serving
from lce_build.rehearsal.stand_ins import (
    SOCKET_VARIABLE,
    StandIns,
    stand_in_server,
    write_action,
)
from lce_build.rehearsal.storage import Artifacts, Caches
from lce_build.release.workspace import REHEARSAL_FOLDER
from lce_build.report.text import format_duration
from lce_build.system.cache import cache_entry
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import exclusive
from lce_build.system.process import on_termination
from lce_build.system.scratch import scratch_folder
from lce_build.toolchains.provision import provision
from lce_build.toolchains.refresh import read_current_lock
from lce_build.workflow.jobs import job_matrix


def rehearse(plan: Plan, scope: Scope, *, event: str, cold: bool) -> None:
    """Runs the workflow for a GitHub event. `cold` jobs borrow nothing from this machine."""
    if host_name() != LINUX or not shutil.which("git"):
        raise UsageError("a rehearsal needs git, on x86-64 Linux.")
    release_file, workflow = rehearsed_release_file(plan, scope), read_workflow(plan.root)
    left_out = _leave_out_verifiers(release_file["workflow"]["verifiers"])
    left_out += _containers(plan, release_file)
    substitution = substitute(plan, release_file)
    for line in substitution.summary:
        say(line)
    lock, folder = read_current_lock(plan.root), plan.root / REHEARSAL_FOLDER
    with on_termination(signal.default_int_handler), exclusive(folder), ExitStack() as stack:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "index").mkdir(parents=True)
        scratch = stack.enter_context(scratch_folder())
        model = stack.enter_context(serving(GitHubServer())).model
        index = stack.enter_context(package_index(folder / "index"))
        release_file = redirect(release_file, model.api_url, index)
        rehearsed = make_origin(plan, release_file, scratch / "origin")
        commit = git(rehearsed.root, "rev-parse", "HEAD")
        model.tags[rehearsed.tag] = commit
        git(rehearsed.root, "update-ref", "refs/pull/1/merge", commit)

        labels = _labels(workflow, rehearsed)
        systems = {system_of(label) or LINUX for label in labels}
        stand_ins = StandIns(
            rehearsed.root,
            Runners(lock, systems, cold=cold),
            Artifacts(folder / "artifacts"),
            Caches(cache_entry("rehearsal", "caches")),
        )
        stack.callback(stand_ins.close)
        stack.enter_context(serving(stand_in_server(stand_ins, scratch / "socket")))
        options = [
            *_event(event, rehearsed.tag, commit, scratch),
            *(
                f"--platform={label}={'-self-hosted' if system_of(label) else ''}"
                for label in labels
            ),
            *_local_actions(workflow, scratch),
            f"--secret=GITHUB_TOKEN={github.TOKEN}",
            f"--env=GITHUB_REPOSITORY={github.REPOSITORY}",
            f"--env=GITHUB_API_URL={model.api_url}",
        ]
        variables = {
            SOCKET_VARIABLE: str(scratch / "socket"),
            # In place of trusted publishing, which only PyPI offers.
            **dict.fromkeys(["TWINE_USERNAME", "TWINE_PASSWORD"], "rehearsal"),
        }
        act = provision(lock.tool("act")).entry
        jobs = run_workflow(
            act, rehearsed.root, workflow, options, variables, scratch, folder / "logs"
        )

        published = Published(model.releases, index, folder / "index", stand_ins.attested)
        published.save(folder / "release")
        try:
            _require_success(jobs, published)
            verdict = published.check(rehearsed) if event == "push" else published.check_nothing()
        finally:
            show("\n".join([_table([*jobs, *left_out]), *substitution.summary]))
            say(f"The logs, the artifacts and what was published are in {folder}")
        show(verdict)


def _leave_out_verifiers(verifiers: dict[str, str]) -> list[JobRun]:
    """Removes the verifiers that nothing here stands in for. act cannot skip part of a matrix."""
    targets = [target for target, label in verifiers.items() if not system_of(label)]
    return [
        JobRun("", f"Verify {target} on {verifiers.pop(target)}", *NOT_RUN) for target in targets
    ]


def _containers(plan: Plan, release_file: dict[str, Any]) -> list[JobRun]:
    """Lists the jobs that would run the rehearsed musl wheels."""
    return [
        JobRun("", f"Verify {job['target']} on {job['runner']} in a container", *NOT_RUN)
        for job in (job_matrix(plan)["musl"] if "wheels" in release_file else ())
        if job["target"] in release_file["targets"]
    ]


def _labels(workflow: Workflow, plan: Plan) -> list[str]:
    staged = [chain.runner for chain in plan.workflow.chains]
    planned = [plan.workflow.builder, *plan.workflow.verifiers.values(), *staged]
    return sorted({*workflow.labels, *planned})


def _event(event: str, tag: str, commit: str, scratch: Path) -> list[str]:
    """Returns act's arguments for an event. A push is that of the tag."""
    ref = f"refs/tags/{tag}" if event == "push" else f"refs/heads/{BRANCH}"
    repository = {"default_branch": BRANCH, "private": False}
    payload = {"ref": ref, "after": commit, "repository": repository, "deleted": False}
    (scratch / "event.json").write_text(json.dumps({**payload, "number": 1}))
    return [event, f"--eventpath={scratch / 'event.json'}"]


def _local_actions(workflow: Workflow, scratch: Path) -> list[str]:
    folders = {
        action: write_action(action.partition("@")[0], scratch)
        for action in sorted(workflow.actions)
    }
    return [f"--local-repository={used}={folder}" for used, folder in folders.items()]


def _require_success(jobs: Sequence[JobRun], published: Published) -> None:
    if failed := [job for job in jobs if job.result not in ("success", "skipped", "not run")]:
        for job in failed:
            say(f"\n{job.name} failed:{job.failure}")
        raise BuildError(f"{', '.join(job.name for job in failed)} failed. {published.summary}")


def _table(jobs: Sequence[JobRun]) -> str:
    rows = [("Job", "Result", "Time", "How it was run")]
    rows += [
        (job.name, job.result, format_duration(job.seconds) if job.seconds else "", job.how)
        for job in jobs
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = (f"{a:{widths[0]}}  {b:{widths[1]}}  {c:>{widths[2]}}  {d}" for a, b, c, d in rows)
    return "\n".join(line.rstrip() for line in lines)
