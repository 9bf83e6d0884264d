"""`lce-build bazel`, with real Bazel and the host toolchain that it configures itself."""

import shutil
from contextlib import suppress

import psutil
import pytest

from benchmarks.governor.stock_bazel import stock_bazel
from lce_build.build.drivers import bazel
from lce_build.config.tool_lock import read_lock
from lce_build.governor.processes import private_bytes
from lce_build.platforms.host import host_name
from lce_build.system.files import write_atomically
from lce_build.system.process import capture
from lce_build.system.units import MIB

from .projects import ROOT, BazelProject, wait_until, wait_until_ended

pytestmark = [pytest.mark.slow, pytest.mark.extended]

# Heavy enough that the server's own growth decides nothing.
ROOM_MIB = 800
HEAVY = "take=500"


@pytest.fixture(scope="module")
def workspace(require, tmp_path_factory):
    pinned = host_name() in read_lock(ROOT).tool("bazel").hosts
    require(pinned and shutil.which("gcc"), "GCC, on a machine that Bazel is pinned for")
    folder = tmp_path_factory.mktemp("bazel")
    with stock_bazel(folder / "tool", folder / "source") as environment:
        project = BazelProject(folder, {**environment, "LCE_BUILD_CACHE": str(folder / "cache")})
        project.output = folder / "tool" / "output"
        (project.source / ".bazelrc").write_text(f"build --repo_env=CC={project.compiler}\n")
        project.add(a="").build(memory="100%")
        yield project


@pytest.fixture
def project(workspace):
    workspace.history.unlink(missing_ok=True)
    return workspace


def server_of(project):
    return int(project.bazel("info", "server_pid"))


def tight_budget(project):
    return f"{private_bytes(server_of(project)) // MIB + ROOM_MIB}MiB"


def test_governs_each_action_whatever_the_budget(project):
    project.add_rivals(HEAVY).build(memory=tight_budget(project))
    assert list(project.repeated().values()) == [["requeued", "finished"]]
    record = project.record()
    assert max(total for _, total, _ in record["samples"]) <= record["budget_bytes"]
    assert max(outside for _, _, outside in record["samples"]) > 100 * MIB  # The server counts.

    assert "INFO: 1 process: 1 internal." in project.build("--jobs=1", memory="90%")


def test_bazels_own_jobs_flag_is_refused(project):
    assert "Put yours before the `--`" in project.build(passing=["--jobs=9"], expect=2)


def test_a_compile_error_is_explained(project):
    (project.add(a="", b="").source / "b.c").write_text("//\nint b(void) { return nothing; }\n")
    assert "compile-error:" in project.build(memory="100%", expect=1)
    assert project.endings()["b.c"] == ["failed"]


def test_a_job_that_cannot_fit(project):
    budget = tight_budget(project)
    project.add(a="", b="take=1200 hold=600")
    assert "b.c does not fit in memory" in project.build(memory=budget, expect=1)
    output = project.build(memory=budget, expect=1, passing=["-c", "fastbuild"])
    assert "This is from history" in output
    assert "bazel build" not in output


def test_says_when_it_cannot_govern_and_adapts_jobs(project):
    """A sandbox outside the output base cannot find the governor."""
    project.add(a="", b="")
    for name in "ab":
        with (project.source / f"{name}.c").open("a") as file:
            file.write(f"const int {name}_values[] = {{{'1,' * 1_500_000}}};\n")
    elsewhere = project.folder / "far" / "away"
    elsewhere.mkdir(parents=True)
    passing = [f"--sandbox_base={elsewhere}"]
    output = project.build(memory="100%", passing=passing)
    assert "cannot be governed job by job, so Bazel starts again with --jobs=2" in output
    assert "could not be governed job by job last time" in project.build(
        memory="100%", passing=passing
    )


def test_nothing_outlives_the_governor(project):
    server = psutil.Process(server_of(project))
    process = project.add(a="hold=600", b="hold=600").start(memory="100%")

    def compilers():
        below = server.children(recursive=True)
        with suppress(psutil.NoSuchProcess):  # The compile of main.c may end meanwhile.
            return sum(" -IS " in " ".join(each.cmdline()) for each in below) >= 2 and below

    everything = [*wait_until(compilers), server]
    everything += psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    wait_until_ended(everything)


def test_tests_are_built_under_the_governor_and_run(project, monkeypatch):
    rule = 'cc_test(name = "check", srcs = ["check.c"])\n'
    for name, text in {"BUILD": rule, "check.c": "//\nint main(void) { return 1; }\n"}.items():
        write_atomically(project.source / "checks" / name, text.encode())
    monkeypatch.setattr(
        project, "subcommand", lambda own, _: ["bazel", *own, "--", "test", "//checks:check"]
    )
    assert "1 fails locally" in project.build(memory="90%", expect=1)
    assert "check.c" in project.endings()


@pytest.mark.parametrize(
    ("version", "settings", "honoured"),
    [
        ([8, 4], "", True),
        ([8, 4], "--incompatible_repo_env_ignores_action_env", False),
        ([9, 0], "", False),
        ([9, 0], "--noincompatible_repo_env_ignores_action_env", True),
        ([9, 0], "--incompatible_repo_env_ignores_action_env=false", True),
    ],
)
def test_action_env_chooses_the_compiler_only_where_bazel_lets_it(version, settings, honoured):
    options = bazel._options_that_reach_repository_rules(version, settings)
    assert options == ["--action_env"] * honoured + ["--repo_env"]


def test_the_scanner_beside_the_wrapper_is_given_the_real_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path))
    monkeypatch.setattr(bazel, "fixed_user_folder", lambda: None)
    for name in ("clang", "clang-scan-deps", "ld.lld"):
        (tmp_path / name).symlink_to(shutil.which("echo"))
    wrapper = bazel._wrap_compiler(tmp_path / "clang")
    said = capture([wrapper.with_name("clang-scan-deps"), "a  b", wrapper, "-c"]).stdout
    assert said == f"a  b {tmp_path / 'clang'} -c\n"
    assert capture([wrapper.with_name("ld.lld"), "x"]).stdout == "x\n"
