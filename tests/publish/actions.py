"""Just enough of GitHub Actions to run jobs from the workflow files on this machine."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import yaml

from .projects import ROOT

_TOKEN = re.compile(r"'[^']*'|[A-Za-z][\w-]*\(|(?:[A-Za-z]|(?<=\))\.)[\w.*-]*|&&|\|\||!=|!")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


class Context(dict):
    """A missing property is empty, and `*` stands for every one."""

    def __matmul__(self, path):
        value = self
        for number, key in enumerate(keys := path.split(".")):
            if key == "*":
                return [Context(each) @ ".".join(keys[number + 1 :]) for each in value.values()]
            value = (value or {}).get(key, "")
        return value

    def evaluate(self, expression):
        def as_python(found):
            token = found[0]
            if token in _OPERATORS or token[0] == "'" or token[-1] in "(=":
                return _OPERATORS.get(token, token)
            return f" @ '{token[1:]}'" if token[0] == "." else f"(context @ '{token}')"

        functions = {
            "context": self,
            "fromJSON": lambda text: Context(json.loads(text)),
            "contains": lambda items, item: item in items,
            "cancelled": lambda: False,
        }
        return eval(f"({_TOKEN.sub(as_python, expression)})", functions)

    def expand(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(self.evaluate(found[1])), str(text))

    def allows(self, job_or_step, all_succeeded):
        """Unless a condition asks about the status, all that came before must have succeeded."""
        condition = job_or_step.get("if", "'always'").removeprefix("${{").removesuffix("}}")
        return (all_succeeded or "cancelled()" in condition) and bool(self.evaluate(condition))


class Run:
    """Each job starts from a new clone. Jobs in `assumed` succeed without running, if allowed."""

    def __init__(self, checkout, folder, event, ref, assumed=()):
        self._checkout, self._folder, self._assumed = checkout, folder, assumed
        self._github = {"event_name": event, "ref_name": ref}
        self.artifacts, self.summary = folder / "artifacts", folder / "summary.md"
        self.artifacts.mkdir(parents=True)
        self.jobs, self.log = {}, ""

    def results(self):
        return {name: job["result"] for name, job in self.jobs.items()}

    def workflow(self, path):
        ancestors = {}
        for name, job in load(path)["jobs"].items():
            needs = job.get("needs", [])
            needs = [needs] if isinstance(needs, str) else needs
            ancestors[name] = {*needs, *(each for need in needs for each in ancestors[need])}
            context = Context(github=self._github, needs={need: self.jobs[need] for need in needs})
            if not context.allows(
                job, all(self.results()[it] == "success" for it in ancestors[name])
            ):
                self.jobs[name] = {"result": "skipped"}
            elif name in self._assumed:
                self.jobs[name] = {"result": "success"}
            else:
                self.jobs[name] = (self._call if "uses" in job else self._job)(job, context)
        return self

    def _call(self, job, context):
        called = load(job["uses"])
        interface = called[True]["workflow_call"]  # YAML reads `on` as True.
        inputs = {name: each.get("default") for name, each in interface["inputs"].items()}
        inputs |= {name: context.expand(value) for name, value in job["with"].items()}
        ((name, inner),) = called["jobs"].items()
        ended = self._job(inner, Context(github=self._github, inputs=inputs))
        after = Context(jobs={name: ended})
        outputs = {key: after.expand(each["value"]) for key, each in interface["outputs"].items()}
        return {**ended, "outputs": outputs}

    def _job(self, job, context):
        workspace = self._folder / "workspace"
        shutil.rmtree(workspace, ignore_errors=True)
        context["steps"] = {}
        succeeded = self._steps(job["steps"], SimpleNamespace(context=context, folder=workspace))
        outputs = {name: context.expand(value) for name, value in job.get("outputs", {}).items()}
        return {"result": "success" if succeeded else "failure", "outputs": outputs}

    def _steps(self, steps, job):
        succeeded = True
        for step in steps:
            if job.context.allows(step, succeeded):
                succeeded &= (self._shell if "run" in step else self._action)(step, job)
        return succeeded

    def _shell(self, step, job):
        outputs = self._folder / "outputs"
        outputs.write_text("")
        environment = {
            **os.environ,
            **{name: job.context.expand(value) for name, value in step.get("env", {}).items()},
            "GITHUB_REF_NAME": self._github["ref_name"],
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(self.summary),
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        ended = subprocess.run(command, cwd=job.folder, env=environment, capture_output=True)
        self.log += (ended.stdout + ended.stderr).decode()
        values = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        job.context["steps"][step.get("id")] = {"outputs": values}
        return ended.returncode == 0

    def _action(self, step, job):
        given = {name: job.context.expand(value) for name, value in step.get("with", {}).items()}
        match step["uses"].partition("@")[0]:
            case "actions/checkout":
                self._checkout.git("clone", "--quiet", ".", job.folder)
            case "actions/setup-python":
                pass
            case "actions/upload-artifact":
                if not _copy_as_artifact(
                    job.folder / given["path"], self.artifacts / given["name"]
                ):
                    return given.get("if-no-files-found") != "error"
            case "actions/download-artifact":
                return _copy_as_artifact(self.artifacts / given["name"], job.folder / given["path"])
            case local:
                return self._steps(load(f"{local}/action.yml")["runs"]["steps"], job)
        return True


def _copy_as_artifact(source, destination):
    """Artifacts keep no dot-files, modes or dates. Returns whether there was any file."""
    names = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, destination / name)
    return bool(names)
