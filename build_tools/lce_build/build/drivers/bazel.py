"""The governor's driver for any Bazel workspace."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lce_build.governor import control
from lce_build.governor.commands import JobCommand, read_command
from lce_build.governor.driver import Root
from lce_build.system.cache import cache_folder, fixed_user_folder
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint, sha256_of
from lce_build.system.process import Command, Outcome, capture

# toolchains/zig.sh finds the governor in the same way.
_HOST_COMPILER = """\
#!/bin/sh
# Written by lce-build. It finds the governor from the execution root, plain or sandboxed, so that
# no action key depends on the budget. Without a governor, it only runs the compiler.
for launch in ../../.lce-build/launch ../../../../../.lce-build/launch; do
  [ ! -x "$launch" ] || exec "$launch" {compiler} "$@"
done
exec {compiler} "$@"
"""
# rules_cc looks for the scanner beside CC. It would look for Clang's headers beside CC too.
_SCANNER = """\
#!/bin/sh
# Written by lce-build. It gives the scanner the compiler in place of its wrapper.
for word; do
  shift
  [ "$word" != {wrapper} ] || word={compiler}
  set -- "$@" "$word"
done
exec {program} "$@"
"""
# It also has the compiler look there first for these.
_BESIDE_COMPILER = ("as", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")
_ANY_MEMORY_MIB = 2**30


@dataclass(frozen=True)
class Bazel:
    workspace: Path
    launcher: tuple[str | Path, ...]
    """The program and its startup options."""
    environment: dict[str, str]

    def ask(self, *arguments: str) -> Outcome:
        return capture([*self.launcher, *arguments], cwd=self.workspace, env=self.environment)

    def shutdown(self) -> None:
        self.ask("shutdown")


def _printed_path(text: str) -> Path:
    """Decodes a path that Bazel printed. Bazel 7 takes a path's bytes for Latin-1."""
    with suppress(UnicodeEncodeError):
        if not Path(text).exists():
            return Path(os.fsdecode(text.encode("latin-1")))
    return Path(text)


def bazel_project_name(folder: Path) -> str:
    """Returns the name of the module or workspace that `folder` is in, which may be empty."""
    for top in (folder, *folder.parents):
        files = [top / name for name in ("MODULE.bazel", "WORKSPACE.bazel", "WORKSPACE")]
        if texts := [file.read_text(errors="replace") for file in files if file.is_file()]:
            call = r"""(?m)^\ufeff?(?:module|workspace)\([^)]*?\bname\s*=\s*["']([^"']*)"""
            named = re.search(call, "\n".join(texts))
            return named[1] if named else ""
    return ""


def _read_action(arguments: list[str], root: Path) -> JobCommand:
    # Bazel knows the compiler by its wrapper's name, and the launcher by its own.
    return replace(read_command(arguments, root, root, root), compiler="")


def _options_that_reach_repository_rules(version: list[int], settings: str) -> list[str]:
    """Returns the options that set variables for repository rules, weakest first."""
    flag = r"--(no)?incompatible_repo_env_ignores_action_env(?:=(\w+))?"
    ignores = not version or version >= [9]
    for negated, value in re.findall(flag, settings):
        ignores = not negated and value not in ("false", "no", "0")
    return ["--repo_env"] if ignores else ["--action_env", "--repo_env"]


def _wrap_compiler(compiler: Path) -> Path:
    # Bazel keys actions on this path, so it changes with the compiler and nothing else.
    identity = fingerprint(str(compiler), sha256_of(compiler))
    wrapper = (fixed_user_folder() or cache_folder("compilers")) / identity / compiler.name
    paths = {"wrapper": shlex.quote(str(wrapper)), "compiler": shlex.quote(str(compiler))}
    scripts = dict.fromkeys(_BESIDE_COMPILER, '#!/bin/sh\nexec {program} "$@"\n')
    for name, text in {**scripts, "clang-scan-deps": _SCANNER}.items():
        if (program := compiler.with_name(name)).is_file():
            script = text.format(program=shlex.quote(str(program)), **paths)
            control.write_script(wrapper.with_name(name), script)
    control.write_script(wrapper, _HOST_COMPILER.format(**paths))
    return wrapper


class BazelBuild:
    name = "Bazel"
    sandboxed = True
    hooked = sys.platform != "win32"  # The wrappers are shell scripts.

    def __init__(self, bazel: Bazel, arguments: Sequence[str], verb: str = "build") -> None:
        self._bazel, self._verb, self.cwd = bazel, verb, bazel.workspace
        end = arguments.index("--") if "--" in arguments else len(arguments)
        self._options, self._after_options = list(arguments[:end]), list(arguments[end:])
        facts, rc_options = self._info()
        self.project = _printed_path(facts["workspace"])
        self.folder = _printed_path(facts["output_base"])
        self.work_folders = [self.folder]
        self._server: int | None = int(facts["server_pid"])
        version = [int(number) for number in re.findall(r"\d+", facts["release"])[:2]]
        self._has_local_resources = not version or version >= [7, 1]
        self._settings = f"{rc_options} {' '.join(self._options)}"
        self._variable_options = _options_that_reach_repository_rules(version, self._settings)
        self._options += self._hook_options() if self.hooked else []

    def environment(self, jobs: int) -> dict[str, str]:
        return self._bazel.environment

    def server(self) -> int | None:
        server, self._server = self._server, None
        return server or int(self._info()[0]["server_pid"])

    def use_disk_cache(self) -> Path:
        folder = self.folder / control.FOLDER_NAME / "disk-cache"
        # Otherwise Bazel would count on finding in it later what it has not copied out.
        self._options += [f"--disk_cache={folder}", "--remote_download_outputs=all"]
        return folder

    def command(self, offered: int) -> Command:
        # Bazel's own guesses at each action's needs would hold back what it offers.
        resources = (
            [f"--local_resources=cpu={offered}", f"--local_resources=memory={_ANY_MEMORY_MIB}"]
            if self._has_local_resources
            else [f"--local_cpu_resources={offered}", f"--local_ram_resources={_ANY_MEMORY_MIB}"]
        )
        options = [*self._options, f"--jobs={offered}", *resources]
        return [*self._bazel.launcher, self._verb, *options, *self._after_options]

    def job(self, arguments: list[str], cwd: Path) -> JobCommand | None:
        if not self.should_have_asked(str(cwd)):
            return None  # Bazel is probing the compiler.
        job = _read_action(arguments, cwd)
        # Sandboxes come and go, but the source stays where their links lead.
        return replace(job, source=job.source.resolve()) if job.source else job

    def roots(self, job: JobCommand) -> list[Root]:
        return []  # Its disk cache is saved instead.

    def pending_jobs(self, keys: list[str]) -> Iterator[JobCommand]:
        if re.search(r"--(disk|remote)_(cache|executor)[= ]\S", self._settings):
            return  # Any job may turn out not to run here.
        patterns = self._target_patterns()
        targets = " ".join(
            f'- "{pattern[1:]}"' if pattern.startswith("-") else f'+ "{pattern}"'
            for pattern in patterns
        )
        outputs = "|".join(re.sub(r"[^\w/-]", ".", key) for key in keys)
        query = f'outputs("{outputs}", deps(set() {targets}))'
        options = [option for option in self._options if option not in patterns]
        answer = self._bazel.ask("aquery", *options, "--output=jsonproto", query)
        root = _printed_path(self._bazel.ask("info", "execution_root").stdout.strip())
        for action in json.loads(answer.stdout or "{}").get("actions", []):
            job = _read_action(action.get("arguments", []), root)
            if job.source and not job.source.exists():  # Before the first build links it in.
                job = replace(job, source=self.project / job.source.relative_to(root))
            if job.key in keys and job.is_due():
                yield job

    def should_have_asked(self, folder: str) -> bool:
        return "execroot" in Path(folder).parts

    def _info(self) -> tuple[dict[str, str], str]:
        """Starts the server, and returns `bazel info` and the options that the rc files add."""
        configs = re.findall(r"--config[= ](\S+)", " ".join(self._options))
        keys = ["workspace", "output_base", "server_pid", "release"]
        answer = self._bazel.ask(
            "info", "--announce_rc", *(f"--config={c}" for c in configs), *keys
        )
        facts = dict(re.findall(r"^(\w+): (.*)$", answer.stdout, re.MULTILINE))
        if not answer.succeeded or facts.keys() < set(keys):
            raise BuildError(
                f"`bazel info` {answer.ending}:{answer.tail}\n"
                "Run this in a Bazel workspace, and check that plain `bazel info` works there."
            )
        return facts, answer.stderr

    def _hook_options(self) -> list[str]:
        """Returns the options that put the launcher before an auto-configured compiler."""
        options, needed = [], [*control.launcher_files(), self.folder]
        if compiler := self._host_compiler():
            script = _wrap_compiler(Path(compiler))
            options.append(f"--repo_env=CC={script}")
            needed.append(script)
        # The sandbox has a /tmp of its own, unless told otherwise.
        if any(path.is_relative_to("/tmp") for path in needed):
            options.append("--sandbox_add_mount_pair=/tmp")
        return options

    def _host_compiler(self) -> str | None:
        def setting(variable: str) -> str | None:
            given = [
                value
                for option in self._variable_options
                for value in re.findall(rf"{option}[= ]{variable}=(\S+)", self._settings)
            ]
            return given[-1] if given else self._bazel.environment.get(variable)

        if setting("BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN") == "1":
            return None
        found = shutil.which(setting("CC") or "gcc")
        if found is None:
            return None
        # Clang misses its headers when run through a link, but ccache knows itself by its link.
        real = Path(found).resolve()
        return str(real if "clang" in real.name else Path(found).absolute())

    def _target_patterns(self) -> list[str]:
        """Asks Bazel which of its arguments are target patterns, and not values of options."""
        with tempfile.TemporaryDirectory() as scratch:
            events = Path(scratch, "events.json")
            options = [*self._options, "--nobuild", f"--build_event_json_file={events}"]
            self._bazel.ask("build", *options, *self._after_options)
            lines = events.read_bytes().splitlines() if events.exists() else []
        ids = (json.loads(line)["id"] for line in lines)
        return next((each["pattern"]["pattern"] for each in ids if "pattern" in each), [])
