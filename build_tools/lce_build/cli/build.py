"""`lce-build run`, `cmake` and `bazel`, which build any project under the governor."""

import argparse
import os
import shutil
from dataclasses import replace
from pathlib import Path

from lce_build.build.drivers.any_command import any_command, found_in
from lce_build.build.drivers.bazel import BazelBuild, bazel_project_name
from lce_build.build.drivers.bazel_server import Bazel, workspace_of
from lce_build.build.drivers.cmake import CMakeBuild, cmake_on_path, cmake_project_name, in_english
from lce_build.build.drivers.jobserver import parallel_variables
from lce_build.build.drivers.wrappers import with_wrappers
from lce_build.build.governed_build import GovernedBuild
from lce_build.build.nesting import (
    asking_outer_governor,
    outer_commands,
    run_nested,
    warn_of_outer_governor,
)
from lce_build.checkpoint.stage import staged
from lce_build.cli.options import (
    add_governor_arguments,
    add_remote_arguments,
    options_of,
    remote_of,
)
from lce_build.system.errors import UsageError

_OTHER_BAZEL_COMMANDS = ("run", "coverage", "query", "clean", "fetch")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    parser.epilog = "Example: lce-build run --memory 4GiB -- make -j"
    add_governor_arguments(parser)


def run_command(arguments: argparse.Namespace) -> None:
    words, project = arguments.passed_on, Path.cwd().resolve()
    if not words:
        raise UsageError("name a command after the `--`, as in `lce-build run -- make`.")
    if not shutil.which(words[0]):
        raise UsageError(f"there is no program '{words[0]}'. Check its spelling, and the PATH.")
    options = options_of(arguments)
    parallel = options.jobs.value > 1 if options.jobs else None
    if outer_commands():
        warn_of_outer_governor(options)
        environment = with_wrappers(in_english())
        environment |= parallel_variables(environment, parallel)
        run_nested(Path(words[0]).name, found_in(environment, words), environment)
        return
    with (
        staged(options.checkpoint, options.time_limit, "a command"),
        any_command(words, project, parallel=parallel) as tool,
        GovernedBuild(tool, options) as governed,
    ):
        governed.run()


def add_cmake_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE -B BUILD [options] [-- CONFIGURE ARGUMENTS]"
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="the folder that has CMakeLists.txt"
    )
    parser.add_argument(
        "-B", dest="build", type=Path, required=True, metavar="BUILD", help="the build folder"
    )
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="CMake target to build; repeatable; default: all",
    )
    parser.add_argument("--config", metavar="NAME", help="build type, such as Release")
    parser.add_argument("--preset", metavar="NAME", help="CMake configure preset to use")
    parser.add_argument(
        "-k", "--keep-going", action="store_true", help="keep going after a failure"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="print each command")
    parser.add_argument(
        "--build-arg",
        action="append",
        default=[],
        metavar="ARG",
        help="pass ARG to Ninja or Make, as in --build-arg=--quiet; repeatable",
    )
    add_governor_arguments(parser)


def run_cmake(arguments: argparse.Namespace) -> None:
    source, build = (path.expanduser().resolve() for path in (arguments.source, arguments.build))
    if not (source / "CMakeLists.txt").is_file():
        raise UsageError(f"{source} has no CMakeLists.txt. Name the project's top folder.")
    project = f"the CMake project '{cmake_project_name(source)}'"
    options = options_of(arguments)
    tool = CMakeBuild(
        cmake_on_path(),
        source,
        build,
        arguments.target,
        configuration=arguments.config,
        keeps_going=arguments.keep_going,
        is_verbose=arguments.verbose,
        tool_arguments=arguments.build_arg,
    )
    preset = [f"--preset={arguments.preset}"] if arguments.preset else []
    if commands := outer_commands():
        warn_of_outer_governor(options)
        commands = min(commands, arguments.jobs or commands)
        with asking_outer_governor(build):
            tool.configure([*preset, *arguments.passed_on])
            run_nested(tool.name, tool.command(commands), tool.environment(commands))
        return
    with (
        staged(options.checkpoint, options.time_limit, project),
        GovernedBuild(tool, options) as governed,
    ):
        tool.configure([*preset, *arguments.passed_on])
        governed.run()


def add_bazel_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- [[STARTUP OPTIONS] build|test] ARGUMENTS"
    parser.epilog = "Example: lce-build bazel --memory 4GiB -- test //..."
    add_governor_arguments(parser)
    add_remote_arguments(parser)


def run_bazel(arguments: argparse.Namespace) -> None:
    startup, verb, words = _split_at_verb(arguments.passed_on)
    if not words or words[0] in _OTHER_BAZEL_COMMANDS:
        raise UsageError("say what to build, as in `lce-build bazel -- //...`. It builds or tests.")
    if any(word.partition("=")[0] in ("--jobs", "-j") for word in words):
        raise UsageError("the governor sets Bazel's --jobs. Put yours before the `--`.")
    project = f"the Bazel workspace '{bazel_project_name(Path.cwd())}'"
    options = options_of(arguments)
    with staged(options.checkpoint, options.time_limit, project):
        remote = remote_of(arguments)
        bazel = remote.authorize(_find_bazel(Path.cwd()))
        bazel = replace(bazel, launcher=(*bazel.launcher, *startup))
        settings = remote.options_for(workspace_of(Path.cwd()), options.history)
        tool = BazelBuild(bazel, [*settings, *words], verb)
        with GovernedBuild(tool, options) as governed:
            governed.run()


def _split_at_verb(words: list[str]) -> tuple[list[str], str, list[str]]:
    """Splits Bazel's arguments into startup options, the verb (`build` by default) and the rest."""
    for index, word in enumerate(words):
        # A target may be named `test` too.
        is_verb = word == "build" or (
            word == "test" and all(earlier[:2] == "--" for earlier in words[:index])
        )
        if is_verb and words[max(index - 1, 0)] != "--config":
            return words[:index], word, words[index + 1 :]
    return [], "build", words


def _find_bazel(folder: Path) -> Bazel:
    """Returns the pinned Bazel if the project pins it or uses our toolchains, else the user's."""
    module = (top := workspace_of(folder)) / "MODULE.bazel"
    has_pins = all((top / "toolchains" / name).is_file() for name in ("tools.toml", "lock.json"))
    if has_pins or (module.is_file() and b"lce_toolchains" in module.read_bytes()):
        # These import an installer, which would take a share of the budget for nothing.
        from lce_build.build.drivers.bazel_pinned import prepare_bazel
        from lce_build.config.release_file import compiler_of
        from lce_build.toolchains.refresh import read_current_lock

        return replace(prepare_bazel(top, read_current_lock(top), compiler_of(top)), folder=folder)
    program = shutil.which("bazel") or shutil.which("bazelisk")
    if program is None:
        raise UsageError("neither bazel nor bazelisk is on the PATH. Install Bazelisk.")
    return Bazel(folder, (program,), dict(os.environ))
