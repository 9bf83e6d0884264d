import pytest

from lce_build.config.cibuildwheel import keys_without_effect
from lce_build.config.cibuildwheel_options import Options
from lce_build.config.plan import Plan
from lce_build.config.release_file import read_plan
from lce_build.config.requirements_file import requirements_among
from lce_build.config.wheel_builds import planned_builds
from lce_build.config.wheel_settings import WheelSettings, parse_targets
from lce_build.system.errors import UsageError

PYPROJECT = """\
[project]
requires-python = ">=3.11.4"

[dependency-groups]
test = ["numpy"]

[tool.cibuildwheel]
build = "cp3{11,12}-*"
skip = ["cp311-win*"]
archs = ["auto"]
test-command = ["one", "two"]
test-requires = "pytest"
test-groups = ["test"]
environment = { A = "$HOME/a" }
config-settings = { setup-args = ["-Dx=1", "-Dy=2"] }

[tool.cibuildwheel.windows]
before-build = "prepare"
repair-wheel-command = ""

[[tool.cibuildwheel.overrides]]
select = "*-manylinux*"
inherit.test-command = "append"
test-command = "three"
"""


def builds_of(folder, **flags):
    targets = parse_targets("linux-x86_64,windows-x86_64")
    builds = planned_builds(Plan(folder, folder, targets=targets, wheels=WheelSettings(**flags)))
    return {build.identifier: build.settings for build in builds if build.is_selected}


def test_cibuildwheels_settings_are_honoured_or_named(tmp_path):
    (tmp_path / "pyproject.toml").write_bytes(PYPROJECT.replace("\n", "\r\n").encode("utf-8-sig"))
    builds = builds_of(tmp_path)
    assert list(builds) == ["cp311-manylinux_x86_64", "cp312-manylinux_x86_64", "cp312-win_amd64"]
    _, linux, windows = builds.values()
    assert (linux.test_command, windows.test_command) == ("one && two && three", "one && two")
    assert (linux.before_build, windows.before_build) == (None, "prepare")
    assert linux.test_requires == ("pytest", "numpy")
    assert linux.environment == 'A="$HOME/a"'
    assert linux.config_settings == {"setup-args": ("-Dx=1", "-Dy=2")}
    assert (linux.repair_wheel_command, windows.repair_wheel_command) == (None, "")
    assert keys_without_effect(Options(tmp_path, "cp312-win_amd64", "windows")) == ["archs"]
    assert {it.test_command for it in builds_of(tmp_path, test_command="mine").values()} == {"mine"}


def test_a_windows_path_survives_the_shell(tmp_path):
    command = r"""python {project}\tests\run.py ..\data -c "print('a\nb')" """
    (tmp_path / "pyproject.toml").write_text(f"tool.cibuildwheel.test-command = '''{command}'''")
    builds = builds_of(tmp_path)
    assert builds["cp312-manylinux_x86_64"].test_command == command
    wanted = r"""python {project}/tests/run.py ../data -c "print('a\nb')" """
    assert builds["cp312-win_amd64"].test_command == wanted


def test_release_yaml_keeps_the_case_of_variables_and_their_values_as_text(tmp_path):
    file = tmp_path / "release.yaml"
    file.write_text("version: 1\nwheels:\n  python: [3.10]\n  environment: {Use_It: $(no)}\n")
    settings = read_plan(file).wheels
    assert (settings.python[0].name, settings.environment) == ("3.10", "Use_It='$(no)'")


def test_requirements_among_pips_arguments(tmp_path):
    (tmp_path / "a.txt").write_text("# why\n-r b.txt\none==1 \\\n  --hash=sha256:00\n-e .\n")
    (tmp_path / "b.txt").write_bytes("two ; os_name == 'nt'  # why\r\n".encode("utf-8-sig"))
    words = ["--no-deps", "-r", "a.txt", ".", "three>=3"]
    assert list(requirements_among(words, tmp_path)) == [
        'two; os_name == "nt"',
        "one==1",
        "three>=3",
    ]
    (tmp_path / "b.txt").write_text("-r a.txt")
    with pytest.raises(UsageError, match="includes itself"):
        list(requirements_among(words, tmp_path))
