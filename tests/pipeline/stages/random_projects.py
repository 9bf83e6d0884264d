"""Makes a small C project from a seed, and builds it with or without lce-build."""

import os
import random
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template

from tests.pipeline.stages.random_oddities import (
    AFTER,
    BEFORE,
    MOVES,
    ODDITIES,
    SHELL_FUNCTIONS,
    Oddity,
)

SYSTEM_PATH = "/usr/bin:/bin"
SYSTEM_PYTHON = "/usr/bin/python3"  # It has setuptools.
# Make is the cheapest. The first three, each traced and not, are the seeds that always run.
TOOLS = ["make", "cmake_ninja", "setuptools", "make", "make", "cmake_make", *["make"] * 5]
GENERATORS = {"cmake_ninja": "Ninja", "cmake_make": "Unix Makefiles"}
DESTINATIONS = ["projekt", "further/down/déplacé", "p_2", "project_2"]
SECRET_NAMES = ["DEPLOY_TOKEN", "AWS_SECRET_ACCESS_KEY", "TWINE_PASSWORD", "DATABASE_URL"]
SECRET = "no-job-reads-this-7f3a9c51e2"
IN_TURN = random.Random(0).sample(sorted(ODDITIES), len(ODDITIES))
PLAIN = [name for name in IN_TURN if ODDITIES[name].is_plain]

CMAKE_START = """\
cmake_minimum_required(VERSION 3.24)
# Detecting the compiler would take longer than the build.
set(CMAKE_C_COMPILER_FORCED ON)
set(CMAKE_C_COMPILER_ID_RUN ON)
set(CMAKE_C_COMPILER_ID GNU)
set(CMAKE_C_COMPILER_VERSION 12)
set(CMAKE_C_STANDARD_COMPUTED_DEFAULT 17)
set(CMAKE_C_EXTENSIONS_COMPUTED_DEFAULT ON)
project(random C)
"""
SETUP_SCRIPT = """\
import os, shlex
from setuptools import Extension, setup
from distutils.sysconfig import get_config_vars

get_config_vars().update(CFLAGS="", LDSHARED=os.environ["CC"] + " -shared")  # Python's have -g.
def words(text):
    return shlex.split(text.replace("<project>", os.getcwd()))
setup(name="random", py_modules=[], ext_modules=[
    Extension(name, [name + ".c"], extra_compile_args=words(flags), extra_link_args=words(link))
    for name, flags, link in {}
])
"""


@dataclass(frozen=True)
class Project:
    """Each oddity has a source and a program of its own, and so does `plain.c`."""

    seed: int
    tool: str
    is_traced: bool
    compiler: str
    oddities: dict[str, str]
    """The place of each one's folder: inside, outside or ignored."""
    change: str
    """`number` (the first oddity's), `move`, or only the `machine`."""
    destination: str
    wrapper_name: str
    has_relative_paths: bool
    secret_name: str

    @property
    def first(self):
        return next(iter(self.oddities))

    def __str__(self):
        mode = "traced" if self.is_traced else "untraced"
        return f"seed{self.seed:04}-{self.tool}-{mode}-{self.change}-{self.first}"


def project_of(seed):
    rng = random.Random(seed)
    turn, is_untraced = divmod(seed, 2)
    tool, first = TOOLS[turn % len(TOOLS)], IN_TURN[turn % len(IN_TURN)]
    others, change = IN_TURN, "move" if first in MOVES else "number"
    if turn % 8 == 1:  # A project of which much must be reused.
        first, others, change = rng.choice(PLAIN), PLAIN, rng.choice(["number", "move", "machine"])
    elif rng.random() < 0.15:
        change = rng.choice(["move", "machine"])
    if ODDITIES[first].recipe:
        tool = "make"
    names = [first]
    for name in rng.sample(others, rng.choice([0, 1, 1, 2])):
        fits = tool == "make" or not ODDITIES[name].recipe
        if fits and not any(_claims(name) & _claims(chosen) for chosen in names):
            names.append(name)
    needs_gcc = rng.random() < 0.8 or any(ODDITIES[name].needs_gcc for name in names)
    return Project(
        seed,
        tool,
        is_traced=not is_untraced,
        compiler="gcc" if needs_gcc or not shutil.which("clang", path=SYSTEM_PATH) else "clang",
        oddities={name: rng.choice(["inside", "inside", "outside", "ignored"]) for name in names},
        change=change,
        destination=rng.choice(DESTINATIONS) if change == "move" else "project",
        wrapper_name=rng.choice(["cc", "gcc", "wrapper"]),
        has_relative_paths=rng.random() < 0.5,
        secret_name=rng.choice(SECRET_NAMES),
    )


def _claims(name):
    """What no other oddity of the same project may have."""
    oddity = ODDITIES[name]
    compiler = ["CC"] if oddity.wrapper or oddity.launcher else []
    return {name, *oddity.variables, *compiler}


@dataclass(frozen=True)
class Outcome:
    status: int
    outputs: dict[str, object]
    """What the build made or altered. A file that it removed is None."""
    log: str


class Checkout:
    """A fresh copy of a project and its surroundings, as one stage's machine has them."""

    def __init__(self, project, root, stage, tools_path):
        self.project, self.root = project, root
        self.folder = root / (project.destination if stage == 2 else "project")
        self.environment = {
            "PATH": f"{tools_path}:{SYSTEM_PATH}",
            "HOME": str(root / "home"),
            "LANG": "C.UTF-8",
            "CC": project.compiler,
            "LCE_BUILD_TRACE": str(int(project.is_traced)),
            project.secret_name: SECRET,
            "GITHUB_OUTPUT": str(root.with_name(f"output-{stage}")),
            **dict.fromkeys(
                ["GITHUB_JOB", "RUNNER_NAME", "HOSTNAME", "INVOCATION_ID"], f"machine-{stage}"
            ),
        }
        shutil.rmtree(root, ignore_errors=True)
        self.folder.mkdir(parents=True)
        if "ignored" in project.oddities.values():
            self._shell("git init -q --template=; echo /ignored/ >.gitignore", self.folder)
        sources = {"plain": self._add("plain", Oddity(code="#define V 0"), "inside", BEFORE)}
        for index, (name, place) in enumerate(project.oddities.items()):
            is_changed = stage == 2 and index == 0 and project.change == "number"
            number = AFTER if is_changed else BEFORE
            sources[f"odd{index}"] = self._add(f"odd{index}", ODDITIES[name], place, number)
        write = {"make": self._write_makefile, "setuptools": self._write_setup_script}
        write.get(project.tool, self._write_cmake_lists)(sources)

    def build_in_stage(self, checkpoint, variables):
        entry, option = [sys.executable, "-m", "lce_build"], f"--checkpoint={checkpoint}"
        if generator := GENERATORS.get(self.project.tool):
            options = [option, "-k", *(f"--build-arg={word}" for word in self._native_options())]
            command = [*entry, "cmake", ".", "-B", "build", *options, "--", "-G", generator]
        else:
            command = [*entry, "run", option, "--", *self._bare_command()]
        return self._build(command, variables)

    def build_bare(self):
        return self._build(self._bare_command(), {})

    def _bare_command(self):
        # Keeping going makes the files that a failed build leaves independent of the jobs' order.
        if generator := GENERATORS.get(self.project.tool):
            options = ["-k0" if generator == "Ninja" else "-k", *self._native_options()]
            build = shlex.join(["cmake", "--build", "build", "--", *options])
            return ["sh", "-c", f"cmake . -B build -G '{generator}' && {build}"]
        if self.project.tool == "make":
            return ["make", "-k"]
        return [SYSTEM_PYTHON, "setup.py", "build_ext"]

    def _native_options(self):
        return ["-dkeepdepfile"] if self.project.tool == "cmake_ninja" else []

    def _build(self, command, variables):
        before = self._files()
        result = subprocess.run(
            command,
            cwd=self.folder,
            env={**self.environment, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=300,
        )
        after = self._files()
        names = (name for name in before | after if before.get(name) != after.get(name))
        outputs = {name: after.get(name) for name in names}
        return Outcome(result.returncode, outputs, result.stdout.decode(errors="replace"))

    def _files(self):
        files = {}
        for path in self.root.rglob("*"):
            name = os.path.relpath(path, self.folder if self.folder in path.parents else self.root)
            if _is_bookkeeping(Path(name)):
                continue
            if path.is_symlink():
                files[name] = path.readlink()
            else:
                files[name] = (path.stat().st_mode, path.read_bytes() if path.is_file() else None)
        return files

    def _add(self, source, oddity, place, number):
        """Writes a source and what it needs. Returns the oddity, with its blanks filled."""
        outside = self.root / "outside"
        folder = (outside if place == "outside" else self.folder / place) / f"{source}-files"
        name = self.project.wrapper_name
        if "ccache" in oddity.wrapper:  # It looks for a compiler of its own name.
            name = self.project.compiler
        blanks = {
            "N": number,
            "D": folder,
            "P": self.folder,
            "S": source,
            "W": folder / "bin" / name,
            "ROOT": self.root,
            "OUTSIDE": outside,
            "REAL": shutil.which(self.project.compiler, path=SYSTEM_PATH),
            "PYTHON": SYSTEM_PYTHON,
            "COMPILE": f"$(CC) {oddity.flags} -c {source}.c -o {source}.o",
        }

        def fill(text):
            return Template(Template(text).safe_substitute(blanks)).safe_substitute(blanks)

        main = "int main(void) { return V; }"
        (self.folder / f"{source}.c").write_text(f"{fill(oddity.code)}\n{main}\n")
        if oddity.setup or oddity.wrapper:
            (folder / "bin").mkdir(parents=True)
            self._shell(fill(f"{SHELL_FUNCTIONS}\n{oddity.setup}\n{oddity.wrapper}"), folder)
        for variable, value in oddity.variables.items():
            rest = f":{self.environment['PATH']}" if variable == "PATH" else ""
            self.environment[fill(variable)] = fill(value) + rest
        if oddity.wrapper and name == "wrapper":
            self.environment["CC"] = str(blanks["W"])
        elif oddity.wrapper:
            self.environment["CC"] = name
            self.environment["PATH"] = f"{folder / 'bin'}:{self.environment['PATH']}"
        elif oddity.launcher and self.project.tool in GENERATORS:
            self.environment["CMAKE_C_COMPILER_LAUNCHER"] = oddity.launcher
        elif oddity.launcher:
            self.environment["CC"] = f"{oddity.launcher} {self.project.compiler}"
        recipe = fill(oddity.recipe or "$COMPILE")
        return Oddity(flags=fill(oddity.flags), link=fill(oddity.link), recipe=recipe)

    def _shell(self, commands, folder):
        subprocess.run(["sh", "-ec", commands], cwd=folder, env={"PATH": SYSTEM_PATH}, check=True)

    def _write(self, name, text, project_folder):
        """Writes a build file that does not spell out the project's path, so a move leaves it."""
        if self.project.has_relative_paths and self.project.tool not in GENERATORS:
            for place in ("inside", "ignored"):
                text = text.replace(f"{self.folder}/{place}/", f"{place}/")
        (self.folder / name).write_text(text.replace(str(self.folder), project_folder))

    def _write_makefile(self, sources):
        text = f"all: {' '.join(sources)}\n"
        for name, source in sources.items():
            text += f"{name}: {name}.o\n\t$(CC) {name}.o -o {name} {source.link}\n"
            text += f"{name}.o: {name}.c\n\t{source.recipe}\n"
        self._write("Makefile", text, "$(CURDIR)")

    def _write_cmake_lists(self, sources):
        text = CMAKE_START
        for name, source in sources.items():
            text += f"add_executable({name} {name}.c)\n"
            text += f'set_property(TARGET {name} PROPERTY COMPILE_FLAGS "{source.flags}")\n'
            text += f"target_link_libraries({name} {source.link})\n"
        self._write("CMakeLists.txt", text, "${CMAKE_SOURCE_DIR}")

    def _write_setup_script(self, sources):
        rows = [(name, source.flags, source.link) for name, source in sources.items()]
        self._write("setup.py", SETUP_SCRIPT.format(rows), "<project>")


def _is_bookkeeping(path):
    """Whether it is a build tool's own file. CMake's rules name lce-build's launcher."""
    if "CMakeFiles" in path.parts:
        return not path.name.startswith(("plain.", "odd"))
    own = {".lce-build", "cache", "CMakeCache.txt", "build.ninja", ".ninja_log", ".ninja_deps"}
    return not own.isdisjoint(path.parts)
