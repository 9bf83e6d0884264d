"""Each of cibuildwheel's keys is honoured, cannot change a wheel, or is refused."""

import os
import subprocess
from pathlib import Path

import pytest

from lce_build.config.assignments import evaluate
from lce_build.config.cibuildwheel import WITHOUT_EFFECT, keys_without_effect, settings_of
from lce_build.config.cibuildwheel_options import Options
from lce_build.config.placeholders import in_command
from lce_build.config.wheel_settings import WheelSettings
from lce_build.system.errors import BuildError, UsageError
from lce_build.toolchains.pip_settings import PipSettings
from lce_build.verify import project_tests
from lce_build.wheels import shell_variables

LINUX, MUSL, WINDOWS = "cp312-manylinux_x86_64", "cp312-musllinux_x86_64", "cp312-win_amd64"
needs_sh = pytest.mark.skipif(os.name == "nt", reason="needs sh")


@pytest.fixture
def options(tmp_path):
    def read(table, identifier=LINUX, ignored=(), **variables):
        (tmp_path / "pyproject.toml").write_text(f"[tool.cibuildwheel]\n{table}")
        system = "windows" if identifier == WINDOWS else "linux"
        return Options(tmp_path, identifier, system, ignored, variables)

    return read


@pytest.mark.parametrize("key", WITHOUT_EFFECT)
def test_a_key_without_effect_is_named_and_changes_no_setting(options, key):
    assert settings_of(options(f"{key} = 'x'")) == settings_of(options(""))
    assert keys_without_effect(options(f"{key} = 'x'")) == [key]


@pytest.mark.parametrize(
    "table",
    [
        "befor-build = 'make'",
        "manylinux-x86_64-image = 'example.org/me/manylinux_2_28_x86_64'",
        "manylinux-x86_64-image = 'manylinux2010'",
        "container-engine = { name = 'docker', create-args = ['-v', '/a:/b'] }",
        "build-frontend = { name = 'build', args = ['-Cx=1'] }",
        "build-frontend = 'build[uv]'\nenvironment = { UV_CONSTRAINT = 'c.txt' }",
    ],
)
def test_a_key_that_cannot_be_honoured_is_refused_until_it_is_ignored(options, table):
    key = table.split()[0]
    (refusal,) = settings_of(options(table)).refusals
    assert f"list {key} under `wheels.ignore_cibuildwheel`" in refusal
    assert not settings_of(options(table, ignored=[key])).refusals


@pytest.mark.parametrize(
    "table",
    [
        "manylinux-aarch64-image = 'mine'",
        "musllinux-x86_64-image = 'mine'",
        "windows.unknown = 1",
        "overrides = [{ select = 'pp*', manylinux-x86_64-image = 'mine' }]",
        "container-engine = 'podman'",
        "build-frontend = 'pip; args: --no-build-isolation -v'",
        "build-frontend = { name = 'build[uv]', args = ['--no-isolation', '-x'] }",
    ],
)
def test_a_key_that_does_not_change_this_wheel_is_no_error(options, table):
    assert settings_of(options(table)) == settings_of(options(""))


@pytest.mark.parametrize(
    ("image", "glibc"),
    [("manylinux2014", (2, 17)), ("example.org/pypa/manylinux_2_34_x86_64:2026.1", (2, 34))],
)
def test_an_official_image_sets_the_oldest_glibc(options, image, glibc):
    settings = settings_of(options("", CIBW_MANYLINUX_X86_64_IMAGE=image))
    assert (settings.glibc, settings.refusals) == (glibc, ())
    assert not settings_of(options("musllinux-x86_64-image = 'musllinux_1_2'", MUSL)).refusals


@pytest.mark.parametrize(
    "table",
    ["skip = 3", "inherit = { skip = 'merge' }", "test-requires = '\"a'", "overrides = [{}]"],
)
def test_a_malformed_key_is_named(options, table):
    with pytest.raises(UsageError, match=table.split()[0]):
        settings_of(options(table))


def test_the_containers_folder_is_the_copy_of_the_sources(options, tmp_path):
    text = settings_of(options("environment.A = '-I/project/x /my/project /projects'")).environment
    assert evaluate(text, {}, tmp_path, tmp_path) == {"A": f"-I{tmp_path}/x /my/project /projects"}


@needs_sh
@pytest.mark.parametrize(
    "value",
    [
        *("", "plain", "'$B \"'", '"$B-${B}$NONE\'"', r'"a\b\\c\"\$B"', r"a\ b$", '"$(pwd)/x"'),
        *('"$(echo "(" $(echo $B))"', "`echo b`'\n'", '"$(printf "a\\n\\n")"'),
    ],
)
def test_an_assignment_means_what_it_does_in_sh(value, tmp_path):
    text, base = f"B=b$B\nA={value}", {"B": "x", "PATH": os.defpath}
    script = f'{text}\nprintf %s "$A"'
    wanted = subprocess.check_output(["sh", "-c", script], env=base, cwd=tmp_path, text=True)
    assert evaluate(text, base, tmp_path, tmp_path) == {"B": "bx", "A": wanted}


@pytest.mark.parametrize("value", ['"secret', "${secret:-x}", "$(secret", "secret;", "$(exit 3)"])
def test_a_bad_assignment_is_named_without_its_value(value, tmp_path):
    with pytest.raises(BuildError, match="A in `environment`") as error:
        evaluate(f"A={value}", os.environ, tmp_path, tmp_path)
    assert "secret" not in str(error.value)


@needs_sh
def test_a_placeholder_survives_any_quotes():
    folder = '/Zoë\'s "$x"'
    command = "printf '%s\\n' {project}/a \"{project}/b\" '{project}/c' '#{project}' {other}"
    lines = subprocess.check_output(["sh", "-c", in_command(command, project=folder)], text=True)
    assert lines.splitlines() == [*(f"{folder}/{name}" for name in "abc"), "{project}", "{other}"]


def test_the_tests_get_their_variables_requirements_and_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSED", "yes")
    monkeypatch.delenv("PIP_CONSTRAINT", raising=False)
    (tmp_path / "pyproject.toml").write_text("dependency-groups.test = ['one']")
    (tmp_path / "pins.txt").touch()
    settings = WheelSettings(
        environment="A=a",
        environment_pass=("PASSED",),
        test_environment='B="$A$OWN"',
        before_test="pip install --group test -c {project}/pins.txt 'two>1' && make data",
        test_command="check {wheel}",
    )
    with project_tests.tests_of(settings, tmp_path, tmp_path) as tests:
        assert tests.requires == ("one", "two>1")
        assert tests.steps(Path("a.whl")) == [
            ("make data", tmp_path),
            ("check a.whl", tests.folder),
        ]
        assert tests.variables({"OWN": "b"}) == {"PASSED": "yes", "A": "a", "B": "ab"}
        pins = tests.pip_settings().environment()["PIP_CONSTRAINT"]
        assert pins == (tmp_path / "pins.txt").as_uri()


def test_no_exported_variable_is_dropped_in_silence(monkeypatch):
    exported = {"CFLAGS": "-DX", "CPATH": "/x", "CC": "mine", "PYTHON_FEATURE": "1"}
    monkeypatch.setattr(os, "environ", exported)
    assert shell_variables.inherited().keys() == {"CFLAGS", "PYTHON_FEATURE"}
    assert shell_variables.overriding(["CC"]).keys() == {"CFLAGS", "CC"}
    used, dropped = shell_variables.warnings(["CC"])
    assert "with this shell's CFLAGS." in used and "without this shell's CPATH," in dropped


def test_the_files_that_constraints_include_count_as_inputs(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "pins.txt").write_text("\ufeff-c more/a.txt\r\n# -c no.txt\r\n", "utf-8")
    (tmp_path / "more/a.txt").write_text("six<2\n--requirement=../pins.txt\n-r b.txt\n")
    paths = PipSettings({"PIP_CONSTRAINT": "pins.txt"}, tmp_path).local_paths
    own = {path for path in map(Path, paths) if path.is_relative_to(tmp_path)}
    assert own == {tmp_path / name for name in ("pins.txt", "more/a.txt", "more/b.txt")}
