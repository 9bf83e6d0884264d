"""The project's commands. `python3 bootstrap.py --list` shows them, with or without nox."""

import os
import sys
import tempfile
import time
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT / "build_tools"))

from lce_build.system.environments import pinned_python  # noqa: E402
from lce_build.system.errors import BuildError, exit_code_of  # noqa: E402
from lce_build.system.process import call  # noqa: E402

nox.needs_version = ">=2024.4.15"
nox.options.sessions = ["lint", "tests"]
# Sessions share the hash-pinned environments of the per-user cache, which also work offline.
nox.options.default_venv_backend = "none"

# A time limit counts from here, or from the start of bootstrap.py.
STARTED = os.environ.pop("LCE_BUILD_STARTED", str(time.time()))

SHIPPED = Path("build_tools/lce_build")
C_FOLDERS = ("benchmarks", "build_tools", "examples", "larq_compute_engine", "tests")
TYPED_SOURCES = ("benchmarks", "bootstrap.py", "build_tools", "larq_compute_engine", "noxfile.py")


def run(
    session: nox.Session, requirements: str, program: str, *arguments: str, **variables: str
) -> None:
    """Runs a program of the environment that requirements/`requirements`.txt pins."""

    def start() -> int:
        programs = pinned_python(ROOT / "requirements" / f"{requirements}.txt").parent
        search_path = os.pathsep.join([str(ROOT), str(ROOT / "build_tools")])
        environment = {**os.environ, **variables, "PYTHONPATH": search_path}
        return call([programs / program, *arguments], env=environment)

    exit_code = exit_code_of(start)
    if exit_code == BuildError.exit_code:
        session.error(f"{program} failed")
    if exit_code:
        sys.exit(exit_code)  # nox itself would turn every code into 1.


def run_lce_build(session: nox.Session, *command: str) -> None:
    """Runs a command of this checkout's lce-build, with the session's own arguments."""
    words = ["-m", "lce_build", *command, *session.posargs]
    run(session, "build", "python", *words, LCE_BUILD_STARTED=STARTED)


@nox.session
def build_wheel(session: nox.Session) -> None:
    """Build a wheel with Bazel, verify it, and put it in dist/. [-- --target T]"""
    run_lce_build(session, "wheel")


@nox.session
def build_cmake(session: nox.Session) -> None:
    """Build the libraries and programs with this machine's compiler, in build/cmake/host/."""
    run_lce_build(session, "compile")


@nox.session
def release(session: nox.Session) -> None:
    """Build and verify every target's artifacts, and put them in dist/. [-- --target T]"""
    run_lce_build(session, "release")


@nox.session
def manifest(session: nox.Session) -> None:
    """Add sdists, a manifest and checksums to dist/, after merging several builds there."""
    run_lce_build(session, "manifest")


@nox.session
def publish(session: nox.Session) -> None:
    """Publish dist/ as a GitHub release and to a package index. [-- --dry-run]"""
    run(session, "build", "python", str(SHIPPED / "pinned.py"), "publish", *session.posargs)


@nox.session
def rehearse(session: nox.Session) -> None:
    """Run the release workflow on this machine, without publishing. [-- --target T]"""
    run_lce_build(session, "rehearse")


@nox.session(name="lce-build")
def lce_build(session: nox.Session) -> None:
    """Run any other lce-build command without installing it. [-- COMMAND...]"""
    run_lce_build(session)


@nox.session
def provision(session: nox.Session) -> None:
    """Install pinned tools ahead of a build, and print their paths. [-- TOOL...]"""
    run_lce_build(session, "provision")


def lock_sources(group: str, scratch: Path) -> list[str]:
    """Returns the arguments that tell uv what to pin for one file of requirements."""
    if group == "sdist":  # uv does not read [build-system].
        projects = map(nox.project.load_toml, ["pyproject.toml", "build_tools/pyproject.toml"])
        backends = [name for project in projects for name in project["build-system"]["requires"]]
        (scratch / "backends.in").write_text("\n".join(backends))
        return [str(scratch / "backends.in")]
    if group == "verify":
        return ["pyproject.toml", f"--group={group}"]
    # Building a dependency from its sdist would install its backend, which no hash pins.
    only_wheels = ["--only-binary=:all:", "--emit-build-options"]
    if group == "cibuildwheel":
        return [f"--group={group}", *only_wheels]
    if group in ("lce-build", "publish"):
        return ["build_tools/pyproject.toml", f"--group={group}", *only_wheels]
    if group in ("build", "dev"):
        return ["build_tools/pyproject.toml", f"--group={group}"]
    return [f"--group={group}"]


@nox.session
def lock(session: nox.Session) -> None:
    """Refresh the locks of the tools and of the Python packages."""
    for file in sorted([*Path("requirements").glob("*.txt"), *SHIPPED.glob("requirements/*.txt")]):
        # A universal lock serves every supported Python and system.
        options = ["--universal", "--python-version=3.10", "--generate-hashes", "--upgrade"]
        if file.stem.startswith("zoo"):
            options.append("--no-emit-package=tensorflow")  # tensorflow-cpu stands in for it.
        if file.stem == "openvino":
            options.append("--no-emit-package=openvino-telemetry")  # So it cannot send any.
        if (overrides := file.with_suffix(".overrides")).exists():
            options.append(f"--overrides={overrides}")
        output = [f"--output-file={file}", "--quiet", "--no-annotate"]
        header = "--custom-compile-command=nox -s lock"
        with tempfile.TemporaryDirectory() as scratch:
            sources = lock_sources(file.stem, Path(scratch))
            run(session, "dev", "uv", "pip", "compile", *sources, *options, *output, header)
    for folder in (".", str(SHIPPED)):  # Last, as it may need a package that was only just pinned.
        run_lce_build(session, "lock", folder)


@nox.session
def lint(session: nox.Session) -> None:
    """Check the style of all code, the Python's types and layers, and the workflows."""
    c_files = [
        str(path)
        for folder in C_FOLDERS
        for path in sorted(Path(folder).rglob("*"))
        if path.suffix in {".c", ".cc", ".h"}
    ]
    run(session, "dev", "ruff", "check")
    run(session, "dev", "ruff", "format", "--check")
    run(session, "dev", "clang-format", "--dry-run", "--Werror", *c_files)
    run(session, "dev", "mypy", *TYPED_SOURCES)
    run(session, "dev", "lint-imports", "--no-cache", "--no-logo")
    run(session, "dev", "python", "-m", "lce_build", "init", "--check")
    run(session, "dev", "python", "-m", "lce_build.cli.lint")
    run(
        session,
        "dev",
        "zizmor",
        "--offline",
        "--strict-collection",
        "--persona=pedantic",
        ".github",
    )


def run_tests(session: nox.Session, markers: str, *folders: str) -> None:
    options = ["--numprocesses=2", "--dist=loadgroup", "-m", markers]
    has_paths = any(Path(word.partition("::")[0]).exists() for word in session.posargs)
    paths = () if has_paths else folders
    run(session, "dev", "python", "-m", "pytest", *options, *paths, *session.posargs)


@nox.session
def quick(session: nox.Session) -> None:
    """Run the tests of lce-build that build and install nothing. [-- PYTEST ARGUMENTS]"""
    run_tests(session, "not slow", "tests/pipeline")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests of both products. [-- PYTEST ARGUMENTS, such as tests/engine]"""
    run_tests(session, "not extended")


@nox.session
def extended(session: nox.Session) -> None:
    """Run the tests that need emulators or sanitizers, or many minutes. [-- PYTEST ARGUMENTS]"""
    run_tests(session, "extended")


@nox.session
def zoo(session: nox.Session) -> None:
    """Convert Larq Zoo, and compare with Keras and upstream. [-- ARCHITECTURE... --only-time]"""
    run(session, "build", "python", "-m", "benchmarks.zoo", *session.posargs)


@nox.session
def wheels(session: nox.Session) -> None:
    """Build popular packages with `lce-build wheel`, or time that. [-- PACKAGE... --speed PART]"""
    run(session, "dev", "python", "-m", "benchmarks.wheels", *session.posargs)


@nox.session
def remote(session: nox.Session) -> None:
    """Build the wheel on a BuildGrid on loopback, and compare it with a local one. [-- --kill]"""
    run(session, "build", "python", "-m", "benchmarks.remote", *session.posargs)


@nox.session
def benchmark(session: nox.Session) -> None:
    """Time the engine against other engines or another commit. [-- MODEL... --against REV]"""
    run(session, "dev", "python", "-m", "benchmarks.engine", *session.posargs)
