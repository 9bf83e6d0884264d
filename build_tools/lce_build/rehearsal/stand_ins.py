"""Implements a stand-in for each marketplace action. act starts stand_in.js, which calls these."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer

import yaml

from lce_build.checkpoint.staged_job import RUNNER_FOLDERS
from lce_build.rehearsal.bridging import WINDOWS
from lce_build.rehearsal.origin import git
from lce_build.rehearsal.published import parse_checksums
from lce_build.rehearsal.runners import Runner, Runners, python_version, system_of
from lce_build.rehearsal.storage import Artifacts, Caches
from lce_build.system.errors import BuildError

SOCKET_VARIABLE = "LCE_BUILD_STAND_INS"
RUNNER_LINE = "This job runs "


@dataclass(frozen=True)
class Step:
    variables: Mapping[str, str]

    @property
    def workspace(self) -> Path:
        return Path(self.variables["GITHUB_WORKSPACE"])

    @property
    def home(self) -> Path:
        return Path(self.variables["HOME"])

    @property
    def inputs(self) -> dict[str, str]:
        given = ((name.partition("INPUT_"), value) for name, value in self.variables.items())
        return {name.lower(): value.strip() for (start, _, name), value in given if not start}

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.inputs[name].splitlines() if line.strip()]

    def is_set(self, name: str) -> bool:
        return self.inputs[name].lower() == "true"

    def tell_runner(self, file: str, *lines: str) -> None:
        with Path(self.variables[file]).open("a", encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in lines)


@dataclass
class StandIns:
    """The actions' stand-ins. A job's runner lasts from its checkout to that action's post step."""

    origin: Path
    runners: Runners
    artifacts: Artifacts
    caches: Caches
    attested: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that provenance was asked for."""
    _jobs: dict[Path, tuple[Runner, ExitStack]] = field(default_factory=dict)

    def check_out(self, step: Step) -> str:
        system, stack = system_of(step.inputs["runner"] or step.variables["ImageOS"]), ExitStack()
        assert system  # act skips the jobs of the others.
        runner = stack.enter_context(self.runners.start(system, str(step.workspace)))
        self._jobs[step.workspace] = runner, stack
        if system != WINDOWS:
            runner.variables[RUNNER_FOLDERS] = f"{runner.home}{os.pathsep}{step.workspace.parent}"
        step.tell_runner("GITHUB_ENV", *map("=".join, runner.variables.items()))
        step.tell_runner("GITHUB_PATH", str(runner.programs))

        ref, depth = step.variables["GITHUB_REF"], step.inputs["fetch-depth"]
        refs = ["+refs/tags/*:refs/tags/*"] if depth == "0" else [f"--depth={depth}", "--no-tags"]
        git(step.workspace, "init", "--quiet")
        if system == WINDOWS:  # As Git for Windows is set up.
            git(step.workspace, "config", "core.autocrlf", "true")
            git(step.workspace, "config", "core.fileMode", "false")
        git(step.workspace, "fetch", "--quiet", self.origin.as_uri(), ref, *refs)
        git(step.workspace, "checkout", "--quiet", "--detach", step.variables["GITHUB_SHA"])
        if step.inputs["submodules"] in ("true", "recursive"):
            _check_out_submodules(self.origin, step.workspace)
        return f"{RUNNER_LINE}{runner.description}, on Python {python_version(runner)}"

    def end_job(self, step: Step) -> str:
        if job := self._jobs.pop(step.workspace, None):
            job[1].close()
        return ""

    def close(self) -> None:
        while self._jobs:
            self._jobs.popitem()[1][1].close()

    def set_up_python(self, step: Step) -> str:
        wanted, version = step.inputs["python-version"], python_version(self._runner_of(step))
        step.tell_runner("GITHUB_OUTPUT", f"python-version={version}")
        is_wanted = f"{version}.".startswith(f"{wanted}.")
        return f"Python {version}" + ("" if is_wanted else f" stands in for {wanted}")

    def upload(self, step: Step) -> str:
        name, policy = step.inputs["name"], step.inputs["if-no-files-found"]
        count = self.artifacts.upload(
            name,
            step.lines("path"),
            step.workspace,
            step.home,
            overwrite=step.is_set("overwrite"),
            hidden=step.is_set("include-hidden-files"),
        )
        if not count and policy == "error":
            raise BuildError(f"no file matches {', '.join(step.lines('path'))}.")
        return f"Uploaded {count} files as {name}"

    def download(self, step: Step) -> str:
        name, pattern, path = (step.inputs[key] for key in ("name", "pattern", "path"))
        merge = step.is_set("merge-multiple")
        names = self.artifacts.download(name, pattern, step.workspace / path, merge=merge)
        return f"Downloaded {', '.join(names) or 'nothing'}"

    def restore_cache(self, step: Step) -> str:
        key = step.inputs["key"]
        found = self.caches.restore(
            [key, *step.lines("restore-keys")], step.lines("path"), step.home
        )
        if found:
            step.tell_runner("GITHUB_OUTPUT", f"cache-hit={json.dumps(found == key)}")
        return f"Restored the cache {found}" if found else f"There is no cache {key}"

    def save_cache(self, step: Step) -> str:
        key = step.inputs["key"]
        saved = self.caches.save(key, step.lines("path"), step.home)
        return f"Saved the cache {key}" if saved else f"Nothing new to save as {key}"

    def attest(self, step: Step) -> str:
        """Records an attestation's subjects without signing them, which would take Sigstore."""
        subjects = parse_checksums((step.workspace / step.inputs["subject-checksums"]).read_text())
        self.attested |= subjects
        return f"Noted {len(subjects)} subjects, and signed nothing"

    def _runner_of(self, step: Step) -> Runner:
        if step.workspace not in self._jobs:
            raise BuildError("in a rehearsal, actions/checkout must be a job's first step.")
        return self._jobs[step.workspace][0]


def _check_out_submodules(origin: Path, workspace: Path) -> None:
    """Clones each submodule from the origin's copy of it, so that no server is asked."""
    for entry in git(workspace, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith("160000 "):
            commit, name = entry.split()[1], entry.partition("\t")[2]
            if not (origin / name / ".git").exists():
                raise BuildError(f"{name} is empty. Run `git submodule update --init --recursive`.")
            git(workspace, "clone", "--quiet", "--no-checkout", origin / name, workspace / name)
            git(workspace / name, "checkout", "--quiet", "--detach", commit)
            _check_out_submodules(origin / name, workspace / name)


@dataclass(frozen=True)
class Action:
    main: Callable[[StandIns, Step], str]
    inputs: Mapping[str, str]
    """Those that it knows, with their defaults."""
    post: Callable[[StandIns, Step], str] | None = None
    post_if: str = "always()"


ACTIONS = {
    "actions/checkout": Action(
        StandIns.check_out,
        # act tells a job only a short form of its label, which leaves out "-arm".
        {
            "fetch-depth": "1",
            "persist-credentials": "",
            "submodules": "",
            "runner": "${{ matrix.runner }}",
        },
        StandIns.end_job,
    ),
    "actions/setup-python": Action(StandIns.set_up_python, {"python-version": ""}),
    "actions/upload-artifact": Action(
        StandIns.upload,
        {
            **dict.fromkeys(["path", "overwrite", "include-hidden-files", "retention-days"], ""),
            "name": "artifact",
            "if-no-files-found": "warn",
        },
    ),
    "actions/download-artifact": Action(
        StandIns.download, dict.fromkeys(["name", "pattern", "path", "merge-multiple"], "")
    ),
    "actions/cache": Action(
        StandIns.restore_cache,
        dict.fromkeys(["path", "key", "restore-keys"], ""),
        StandIns.save_cache,
        "success()",
    ),
    "actions/attest-build-provenance": Action(StandIns.attest, {"subject-checksums": ""}),
}


def write_action(name: str, parent: Path) -> Path:
    """Writes and returns a folder that act can use in place of the action's repository."""
    action, folder = ACTIONS[name], parent / name
    folder.mkdir(parents=True, exist_ok=True)
    for script in ("main.js", "post.js"):
        shutil.copyfile(Path(__file__).with_name("stand_in.js"), folder / script)
    (folder / "name.json").write_text(json.dumps(name))
    post = {"post": "post.js", "post-if": action.post_if} if action.post else {}
    inputs = {
        key: {"description": key, "default": default} for key, default in action.inputs.items()
    }
    runs = {"using": "node24", "main": "main.js", **post}
    description = {"name": name, "description": "A stand-in", "inputs": inputs, "runs": runs}
    (folder / "action.yml").write_text(yaml.safe_dump(description))
    return folder


def stand_in_server(stand_ins: StandIns, socket: Path) -> ThreadingUnixStreamServer:
    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            request = json.loads(self.rfile.readline())
            action = ACTIONS[request["action"]]
            run = action.post if request["post"] and action.post else action.main
            try:
                reply = {"succeeded": True, "text": run(stand_ins, Step(request["variables"]))}
            except (BuildError, OSError) as error:
                reply = {"succeeded": False, "text": f"error: {error}"}
            self.wfile.write(json.dumps(reply).encode())

    server = ThreadingUnixStreamServer(str(socket), Handler)
    server.daemon_threads = True  # After an interrupt, some are still waiting for a runner.
    return server
