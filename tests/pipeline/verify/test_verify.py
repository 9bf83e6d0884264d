"""Verification of real wheels, each with one fault."""

import json
import shutil
import subprocess
import zipfile
from dataclasses import replace

import pytest

from lce_build.cli import main
from lce_build.config.release_file import read_plan
from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.host import host_name
from lce_build.system.files import sha256_of
from lce_build.toolchains.provision import provision
from lce_build.verify.artifact import verify_artifact
from lce_build.verify.known_answers import judge
from lce_build.verify.report import Answer, Rejected
from lce_build.wheels.packing import pack_wheel
from tests.pipeline.core.packages import publish_wheel
from tests.pipeline.core.support import edit, rewrite

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("only_this_cpu")]

RIGHT = "int twice(int x, int fast) { return 2 * x; }"
E_MACHINE, EM_AARCH64 = 18, 183


@pytest.fixture
def make_wheel(project, require):
    require(shutil.which("cc") and host_name() == "linux-x86_64", "a C compiler on x86-64 Linux")

    def make(source=RIGHT, *, flags=(), patch=bytes, **distribution):
        library = project / "libdoubler.so"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, *flags]
        subprocess.run(command, input=source, text=True, check=True)
        library.write_bytes(patch(library.read_bytes()))
        plan = read_plan(project / "release.yaml")
        wheel = project / plan.bazel.file_name(plan.targets[0])
        contents = replace(
            plan.bazel, distribution=replace(plan.bazel.distribution, **distribution)
        )
        built = {"//:library": library, "//:program": project / "doubler-tool"}
        wheel.write_bytes(pack_wheel(project, contents, plan.targets[0], built))
        return wheel

    return make


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """A cache that has only a Python, which the mirror cannot serve."""
    python = provision(read_lock(SHIPPED).tool("cp311")).root
    (tools := tmp_path / "caché folder/tools").mkdir(parents=True)
    (tools / python.name).symlink_to(python)
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tools.parent))


def failures(wheel):
    report = verify_artifact(wheel, read_plan(wheel.with_name("release.yaml")))
    return {check.name: check.detail for check in report.checks if check.passed is False}


def test_good_wheel_passes_on_every_path_and_thread_count(make_wheel, capsys):
    assert main(["verify", "--json", make_wheel().name]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["version"], document["passed"]) == (1, True)
    ran = {(each["kernel_path"], each["threads"]) for each in document["files"][0]["answers"]}
    assert ran == {("plain", 1), ("plain", 2), ("fast", 1), ("fast", 2)}


def test_a_benchmark_runs_only_when_asked_and_adds_to_its_file(make_wheel, project):
    wheel, report, script = make_wheel().name, project / "summary.md", project / "time.py"
    assert main(["verify", wheel, f"--benchmark={report}"]) == 2
    edit(project / "release.yaml", "  known_answers:", "  benchmark: time.py\n  known_answers:")
    script.write_text("raise SystemExit(3)")
    assert main(["verify", wheel]) == 0
    assert main(["verify", wheel, f"--benchmark={report}"]) == 1 and not report.exists()

    script.write_text("import doubler, shutil; print(bool(shutil.which('doubler-tool')), '| 2 |')")
    report.write_text("Earlier\n")
    assert main(["verify", wheel, f"--benchmark={report}"]) == 0
    assert report.read_text().startswith(f"Earlier\n### `{wheel}`\n\nOn this machine's ")
    assert report.read_text().endswith("True | 2 |\n\n")


def test_one_bad_wheel_fails_the_command_and_hides_no_other(make_wheel, project, capsys):
    (project / "notes.txt").touch()
    assert main(["verify", "notes.txt", str(make_wheel())]) == 1
    output = capsys.readouterr()
    assert "1 of 2 files failed" in output.err
    assert "largest error: answer 0" in output.out
    assert main(["verify", "absent.whl"]) == 2


def test_packing_ignores_times_and_modes(make_wheel, project):
    first = make_wheel().read_bytes()
    (project / "doubler/__init__.py").chmod(0o700)
    wheel = make_wheel()
    assert wheel.read_bytes() == first
    with zipfile.ZipFile(wheel) as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}


def test_console_scripts_are_packed(make_wheel, project):
    edit(project / "pyproject.toml", "[[tool", '[project.scripts]\nquit = "sys:exit"\n[[tool')
    edit(project / "release.yaml", 'doubler-tool, "0"', "quit")
    assert failures(make_wheel()) == {}


def test_truncated_wheel(make_wheel):
    wheel = make_wheel()
    wheel.write_bytes(wheel.read_bytes()[:-100])
    assert "truncated or damaged" in failures(wheel)["archive"]


@pytest.mark.parametrize(
    ("changes", "check", "message"),
    [
        ({"doubler/__init__.py": b"edited"}, "record", "doubler/__init__.py"),
        ({"doubler/extra.py": b""}, "record", "extra.py is not mentioned in RECORD"),
        ({"doubler/__init__.py": None}, "record", "doubler/__init__.py"),
        ({"doubler-1.2.dist-info/RECORD": None}, "record", "RECORD"),
        ({"doubler-1.2.dist-info/RECORD": b"\xff,"}, "record", "RECORD"),
        ({"other-1.dist-info/RECORD": b""}, "record", "dist-info"),
        ({"../outside.py": b""}, "archive", "outside the environment"),
    ],
)
def test_tampered_wheel(make_wheel, changes, check, message):
    wheel = make_wheel()
    rewrite(wheel, changes)
    assert message in failures(wheel)[check]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metadata": b"Metadata-Version: 2.4\nName: doubler\nVersion: 9\n"}, "says doubler 9"),
        ({"metadata": b"Metadata-Version: 2.4\nName: doubler\n"}, "invalid METADATA"),
        ({"license_files": ()}, "licenses/LICENSE is missing"),
    ],
)
def test_wrong_metadata(make_wheel, changes, message):
    assert message in failures(make_wheel(**changes))["metadata"]


def test_renamed_wheel(make_wheel):
    wheel = make_wheel()
    renamed = wheel.rename(wheel.with_name(wheel.name.replace("2_17", "2_5")))
    assert "Was it renamed?" in failures(renamed)["metadata"]


def as_aarch64(elf):
    return elf[:E_MACHINE] + bytes([EM_AARCH64]) + elf[E_MACHINE + 1 :]


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (as_aarch64, "doubler/libdoubler.so is built for linux-aarch64"),
        (lambda elf: elf[:200], "libdoubler.so is truncated or damaged"),
        (lambda elf: b"", "holds none"),
    ],
)
def test_wrong_machine_code(make_wheel, patch, message):
    assert message in failures(make_wheel(patch=patch))["architecture"]


def test_wheel_that_cannot_run_here_never_passes(make_wheel, project):
    edit(project / "release.yaml", "manylinux_2_17_x86_64", "linux_i686")
    edit(project / "release.yaml", "  linux-x86_64:", "  linux-i686:")
    wheel = make_wheel(flags=["-nostdlib", "-m32"])
    assert "nothing runs linux-i686 code" in failures(wheel)["machine"]


def test_symbol_that_is_too_new_is_named(make_wheel):
    source = "#include <sys/random.h>\nint twice(int x) { return getrandom(&x, 1, 0); }"
    assert "libdoubler.so needs getrandom@GLIBC_2.25" in failures(make_wheel(source))["policy"]


def test_library_outside_the_policy_is_named(make_wheel, project):
    helper = make_wheel(flags=["-Wl,-soname,libhelper.so"]).with_name("libdoubler.so")
    helper.rename(project / "libhelper.so")
    wheel = make_wheel(flags=["-Wl,--no-as-needed", f"-L{project}", "-lhelper"])
    assert "needs libhelper.so" in failures(wheel)["policy"]


def test_hang_is_ended(make_wheel, project, monkeypatch):
    edit(project / "release.yaml", "1m", "0.5s")
    # gdb cannot start in that time, and would be waited for. Backtraces have their own test.
    monkeypatch.setattr("lce_build.verify.crashes._backtrace", lambda machine, job: "")
    wheel = make_wheel(f"{RIGHT} __attribute__((constructor)) void hang(void) {{ for (;;); }}")
    assert "ran out of time" in failures(wheel)["kernel paths"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("doubler-tool, 3", "exited with code 3 for linux-x86_64\n    asked to exit 3"),
        ("ls", "installs no program"),
    ],
)
def test_failing_command(make_wheel, project, command, message):
    edit(project / "release.yaml", 'doubler-tool, "0"', command)
    (detail,) = failures(make_wheel()).values()
    assert message in detail


def test_checkout_cannot_stand_in_for_the_wheel(make_wheel, project, monkeypatch):
    (project / "forgotten.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(project))
    monkeypatch.setenv("LCE_LIBRARY", "elsewhere")
    guard = "import os; assert 'LCE_LIBRARY' not in os.environ\nimport forgotten, ctypes"
    edit(project / "doubler/__init__.py", "import ctypes", guard)
    assert "No module named 'forgotten'" in failures(make_wheel())["kernel paths"]


def test_dependencies_are_installed_and_then_cached(make_wheel, project, own_cache, mirror):
    publish_wheel(mirror, "helper", {"helper.py": ""})
    edit(project / "pyproject.toml", "dynamic = ", 'dependencies = ["helper"]\ndynamic = ')
    edit(project / "doubler/__init__.py", "import ctypes", "import helper, ctypes")
    wheel = make_wheel()
    assert failures(wheel) == {}
    mirror.requests.clear()
    assert failures(wheel) == {}
    assert mirror.requests == []


def test_the_tests_requirements_replace_no_pin_and_hide_no_omission(
    make_wheel, project, own_cache, mirror
):
    pinned = publish_wheel(mirror, "helper", {"helper.py": "version = 1"})
    publish_wheel(mirror, "helper", {"helper.py": "version = 2"}, "2.0")
    publish_wheel(mirror, "runner", {"runner.py": ""})
    (project / "pins.txt").write_text(f"helper==1.0 --hash=sha256:{sha256_of(pinned)}\n")
    edit(project / "release.yaml", "  threads:", "  requirements: pins.txt\n  threads:")
    edit(project / "pyproject.toml", "dynamic = ", 'dependencies = ["helper"]\ndynamic = ')
    plan = read_plan(project / "release.yaml")
    command = 'python -c "import doubler, helper, runner; print(helper.version)"'
    tests = WheelSettings(test_command=command, test_requires=("runner", "helper>0"))
    report = verify_artifact(make_wheel(), plan, tests)
    names = [check.name for check in report.checks]
    assert report.passed and report.answers and names.count("install") == 1
    assert (names[-1], report.checks[-1].detail) == ("tests", "1")

    edit(project / "doubler/__init__.py", "import ctypes", "import runner, ctypes")
    assert "No module named 'runner'" in verify_artifact(make_wheel(), plan, tests).as_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("error=error", "error=float('nan')", "NaN, infinite or misshapen"),
        ("passed=error == 0", "passed='yes'", "malformed result"),
        ('["plain", "fast"]', "[]", "with at least one path"),
    ],
)
def test_script_that_breaks_the_protocol(make_wheel, project, old, new, message):
    edit(project / "check.py", old, new)
    assert message in "".join(failures(make_wheel()).values())


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([], "checked no model"),
        ([Answer("portable", 1, "m", 0.0, True)], "avx2 was asked for, but portable ran"),
        ([Answer("avx2", 1, "m", 0.0, True)], "m was not run with threads=2"),
    ],
)
def test_answers_that_prove_nothing(answers, message):
    with pytest.raises(Rejected, match=message):
        judge(answers, "avx2", [1, 2])
