"""`nox -s release`."""

import os
import re
import sys
import time
from contextlib import nullcontext, suppress

import psutil
import pytest
from elftools.elf.elffile import ELFFile

from lce_build.build.drivers.bazel_remote import LOCAL
from lce_build.build.options import BuildOptions
from lce_build.config.release_file import read_plan
from lce_build.platforms.host import host_name
from lce_build.release import order as release
from lce_build.system.background import BackgroundCommands
from lce_build.system.errors import BuildError, OutOfTime, UsageError
from lce_build.system.files import sha256_of
from lce_build.system.revision import Revision
from lce_build.verify.records import read_records, write_record
from lce_build.verify.report import Method, Report

from .support import ROOT, copy_project, nox, offline

ARM = "lce_benchmark_model_aarch64"
X86 = "lce_benchmark_model_x86_64"


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setattr(release, "head_start", lambda *_: nullcontext(lambda: None))
    return read_plan(copy_project(tmp_path / "project") / "release.yaml")


def leave_in_dist(plan, name, revision=None):
    path = plan.dist / name
    plan.dist.mkdir(exist_ok=True)
    path.write_text("an earlier build")
    report = Report(name, sha256_of(path), 16, "any", Method.EMULATED, host_name(), (), ())
    write_record(plan.dist, report, revision)


def test_selection_follows_the_plan_with_wheels_first():
    plan = read_plan(ROOT / "release.yaml")
    chosen = release.select(plan, ["linux-aarch64", "linux-x86_64", "linux-aarch64"], None)
    assert [it.kind for it in chosen[:2]] == ["wheels", "wheels"]
    assert [it.name for it in chosen[2:]] == [X86, ARM]
    with pytest.raises(UsageError, match="has no programs for macos-arm64"):
        release.select(plan, ["macos-arm64"], "programs")


def test_each_failure_is_reported_and_withdraws_only_its_own_file(plan, monkeypatch, capsys):
    def make_program(plan, target, options):
        if target.name == "linux-x86_64":
            raise BuildError("the compiler objected.\nAt length.")
        (plan.root / target.program).write_text("not a program")
        return plan.root / target.program

    for name in (X86, f"{X86}.exe", ARM):
        leave_in_dist(plan, name)
    (plan.dist / "SHA256SUMS").touch()
    monkeypatch.setattr(release, "make_program", make_program)
    with pytest.raises(BuildError, match="2 of 2 files failed"):
        release.build_release(
            plan, ["linux-x86_64", "linux-aarch64"], "programs", BuildOptions(), LOCAL
        )
    summary = capsys.readouterr().out
    assert re.search(
        rf"^{X86} +FAILED: the compiler objected\.\n{ARM} +FAILED: verif", summary, re.M
    )
    assert {path.name for path in plan.dist.iterdir()} == {f"{X86}.exe", "records"}
    assert [record.file for record in read_records(plan.dist)] == [f"{X86}.exe"]


@pytest.mark.parametrize(
    ("checkout", "resumes", "first_built"),
    [
        (Revision("a", modified=False), True, "linux-aarch64"),
        (Revision("a", modified=False), False, "linux-x86_64"),
        (Revision("a", modified=True), True, "linux-x86_64"),
        (Revision("b", modified=False), True, "linux-x86_64"),
    ],
)
def test_stage_skips_what_is_current_and_ends_when_out_of_time(
    plan, monkeypatch, tmp_path, checkout, resumes, first_built
):
    def make_program(plan, target, options):
        raise OutOfTime(target.name)

    leave_in_dist(plan, X86, Revision("a", checkout.modified))
    monkeypatch.setattr(release, "make_program", make_program)
    monkeypatch.setattr(release, "revision_of", lambda _: checkout)
    options = BuildOptions(checkpoint=tmp_path if resumes else None)
    with pytest.raises(OutOfTime, match=first_built):
        release.build_release(plan, [], "programs", options, LOCAL)
    assert (plan.dist / X86).exists()


def test_leaving_ends_side_jobs_and_their_children(tmp_path):
    code = (
        "import subprocess, sys\n"
        "child = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
        "print(child.pid, file=open(sys.argv[1], 'w'), flush=True); child.wait()"
    )
    pid_file = tmp_path / "pid"
    pid_file.touch()
    with BackgroundCommands(1) as jobs:
        running, waiting = (
            jobs.start([sys.executable, "-c", code, pid_file], os.environ) for _ in range(2)
        )
        while not pid_file.read_text() and not running.done():
            time.sleep(0.02)
        child = psutil.Process(int(pid_file.read_text()))
    assert waiting.cancelled()
    assert not running.result(timeout=0).succeeded
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:  # A signal takes a moment.
            assert time.time() < child.create_time() + 60
            time.sleep(0.02)


@pytest.mark.slow
@pytest.mark.xdist_group("engine-bazel")
def test_target_that_does_not_compile_leaves_the_other_released(awkward_project, delivered):
    wheel, source = delivered
    stale = wheel.rename(wheel.with_name(wheel.name.replace("x86_64", "aarch64")))
    source.write_text(f"#ifdef __aarch64__\n#error not on Arm\n#endif\n{source.read_text()}")
    options = ["--only=wheels", "--target=linux-aarch64", "--target=Linux-X86_64"]
    result = offline(awkward_project, "release", *options, expect=1)
    assert "error: not on Arm" in result.stdout
    assert re.search(rf"^{wheel.name} +{wheel.stat().st_size:,}  native$", result.stdout, re.M)
    assert re.search(rf"^{stale.name} +FAILED: Bazel exited", result.stdout, re.M)
    assert set(wheel.parent.iterdir()) == {wheel, wheel.parent / "records"}


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("LCE_TEST_RELEASE"), reason="set LCE_TEST_RELEASE=1")
@pytest.mark.xdist_group("engine-bazel")
def test_whole_release(bazel_host):
    plan = read_plan(ROOT / "release.yaml")
    nox(ROOT, "release")
    methods = {record.file: record.method for record in read_records(plan.dist)}
    sums = (plan.dist / "SHA256SUMS").read_text()
    for target in plan.targets:
        for name in plan.artifacts(target):
            assert f"{sha256_of(plan.dist / name)}  {name}\n" in sums
            assert (methods[name] is Method.INSPECTED) == target.name.startswith("macos")
        if target.program and target.name.startswith("linux"):
            with (plan.dist / target.program).open("rb") as file:
                assert not list(ELFFile(file).iter_segments("PT_INTERP"))
