import argparse
import codecs
import json
from collections import Counter

import pytest

from lce_build.builders import artifacts_of
from lce_build.cli import main
from lce_build.cli.options import add_governor_arguments, options_of
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.release.selection import select
from lce_build.system.errors import UsageError
from lce_build.system.units import parse_duration

from .support import RELEASE_YAML, ROOT, edit


def test_plan_is_printed_without_installing_anything(project, cache, capsys):
    assert main(["plan", "--json"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert plan["version"] == 1
    assert plan["targets"][0]["wheel"] == "doubler-1.2-py3-none-manylinux_2_17_x86_64.whl"
    assert plan["wheel"]["sources"] == ["doubler/__init__.py"]
    assert plan["verify"]["timeout_seconds"] == 60
    assert main(["plan"]) == 0
    assert "dist/doubler-1.2-py3-none-manylinux_2_17_x86_64.whl" in capsys.readouterr().out
    assert not cache.exists()


def test_this_repository_has_a_valid_plan_and_a_current_lock(capsys):
    assert main(["plan", "--config", str(ROOT / "release.yaml")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len([line for line in lines if " dist/lce_engine-" in line]) == 8
    for name in ("aarch64", "aarch32"):  # Upstream's names, which scripts download.
        assert any(line.endswith(f" dist/lce_benchmark_model_{name}") for line in lines)


def test_the_matrix_builds_every_file_once(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    assert main(["plan", "--json", "--github-output", f"--config={ROOT / 'release.yaml'}"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (tmp_path / "outputs").read_text() == f"plan={json.dumps(document)}\n"
    matrix, plan = document["matrix"], read_plan(ROOT / "release.yaml")
    jobs = [*matrix["build"], matrix["staged"]]
    built = [each for job in jobs for each in select(plan, [job["target"]], job["only"].split(","))]
    assert Counter(built) == Counter(artifacts_of(plan)) - Counter(select(plan, [], ["sdists"]))
    verified = {job["target"] for job in matrix["verify"]}
    assert verified == {"linux-aarch64", "windows-x86_64", "macos-arm64", "macos-x86_64"}


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("publish: {repository: tool}", "Write it as OWNER/NAME"),
        ("publish: {api_url: 'http://git.example.invalid'}", "unencrypted"),
        ("publish: {index: 'https://me:s3cret@example.invalid'}", "holds credentials"),
        ("publish: {tag: latest}", "a pattern such as 'v{version}'"),
        ("publish: {assets: ['a b.zip']}", "GitHub would rename 'a b.zip'"),
        ("publish: {sdists: [doubler]}", "has no pyproject.toml"),
        ("project: {name: a, version_file: version.h}", "are pyproject.toml's"),
        ("workflow: {builder: a, verifiers: {linux-x86: b}}", "Did you mean 'linux-x86_64'?"),
    ],
)
def test_mistakes_about_publishing_are_reported_with_their_line(project, capsys, section, message):
    (project / "release.yaml").write_text(RELEASE_YAML + section)
    assert main(["plan"]) == 2
    error = capsys.readouterr().err
    assert "release.yaml:18: " in error
    assert message in error


def test_the_name_and_version_default_to_those_of_pyproject(project):
    (project / "release.yaml").write_text("version: 2\npublish: {sdists: [.]}")
    plan = read_plan(project / "release.yaml")
    assert (plan.project.name, plan.tag) == ("doubler", "v1.2")


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + RELEASE_YAML.encode(),
        RELEASE_YAML.replace("\n", "\r\n").encode(),
        RELEASE_YAML.encode("utf-16"),
        f"# Zoë's\n---\n{RELEASE_YAML}---\n".encode(),
        RELEASE_YAML.replace("known_answers", "Known-Answers")
        .replace("  linux", "  Linux")
        .encode(),
        RELEASE_YAML.replace("doubler/**/*.py", r".\doubler\**\*.py").encode(),
        RELEASE_YAML.replace("doubler/**/*.py", "doubler/**").encode(),
        RELEASE_YAML.replace("1m", "'60 Seconds'").replace("[1, 2]", "['2', 1]").encode(),
    ],
)
def test_files_as_people_save_them_give_the_same_plan(project, content):
    clean = read_plan(project / "release.yaml")
    (project / "release.yaml").write_bytes(content)
    assert read_plan(project / "release.yaml") == clean


def test_the_budget_may_be_set_here_and_flags_win(project):
    path = project / "release.yaml"
    path.write_text(f"{RELEASE_YAML}build:\n  memory: 75%\n  jobs: 3\n")
    parser = argparse.ArgumentParser()
    add_governor_arguments(parser)
    planned = read_plan(path).build
    options = options_of(parser.parse_args(["--jobs=5"]), planned.memory, planned.jobs)
    assert (options.memory[0].bytes_of(100), options.jobs.value) == (75, 5)

    path.write_text(f"{RELEASE_YAML}build:\n  memory: 4096\n")
    with pytest.raises(UsageError, match=r"release.yaml:19: build.memory: '4096' has no unit"):
        read_plan(path)


def test_yaml_traps_stay_text(project):
    edit(project / "release.yaml", '"0"', "3.10, 5:30, no, 010, 1e3")
    (command,) = read_plan(project / "release.yaml").verify.commands
    assert command[1:] == ("3.10", "5:30", "no", "010", "1e3")


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("threads:", "thraeds:", 14, "unknown key 'thraeds'. Did you mean 'threads'?"),
        ("  timeout: 1m\n", "  timeout: 1m\n  Timeout: 2m\n", 16, "already set on line 15"),
        ("  timeout: 1m\n", "", 13, "the key 'timeout' is missing"),
        ("1m", "5:30", 15, "'5:30' is not a duration"),
        ("1m", "60", 15, "Give units"),
        ("1m", "~", 15, "has no value"),
        ("1m", "!!python/name:os.system", 15, "means nothing here"),
        ("1m", "*missing", 15, "undefined alias"),
        ("[1, 2]", "[1, no]", 14, "whole number from 1 to 256, not 'no'"),
        ("[1, 2]", "[010]", 14, "not '010'"),
        ("[1, 2]", "[0]", 14, "not '0'"),
        ("[1, 2]", "[]", 14, "the list is empty"),
        ("[1, 2]", "2", 14, "expected a list"),
        ("[1, 2]", "&loop [*loop]", 14, "expected a single value"),
        ("version: 1", "version: 3\nstages: 3", 1, "upgrade lce-build"),
        ("check.py", "Check.py", 13, "Did you mean 'check.py'?"),
        ("check.py", "../check.py", 13, "stays inside"),
        ("doubler/**", "doubelr/**", 7, "Did you mean 'doubler'?"),
        ("**/*.py", "**.py", 7, "** must stand alone"),
        ("folder: doubler", "folder: /usr/lib", 10, "stays inside"),
        ("_x86_64\n", "_x86_64\n    program: tool\n", 6, "in `cmake.program`"),
        ("//:program", "--run_under=rm", 11, "expected a Bazel label"),
        ("manylinux_2_17_x86_64", "2.17", 5, "expected platform tags"),
        ("  threads", "\tthreads", 14, "Use spaces in place of tabs"),
        ("timeout: ", "timeout:\N{NO-BREAK SPACE}", 16, "Line 15 holds a no-break space"),
        ("verify:", "---\nverify:", 13, "a second document"),
        ("check.py", "check\x00.py", 13, "control character"),
    ],
)
def test_mistakes_are_reported_with_their_line(project, capsys, old, new, line, message):
    edit(project / "release.yaml", old, new)
    assert main(["plan"]) == 2
    error = capsys.readouterr().err
    assert f"release.yaml:{line}: " in error
    assert message in error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"version: 1\n# caf\xe9\n", "release.yaml:2: is not UTF-8"),
        (b"[" * 5000, "nested too deeply"),
        (b"#" * 300_000, "over the limit of 256 KiB"),
    ],
    ids=["empty", "latin-1", "deep", "huge"],
)
def test_unreadable_files_are_refused(project, content, message):
    (project / "release.yaml").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_plan(project / "release.yaml")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("version.h", "1.2", "soon", "cannot read the version from"),
        ("version.h", "VERSION", "RELEASE", "nothing matches"),
        ("pyproject.toml", 'field = "version"', "", "the version is dynamic"),
        ("pyproject.toml", "[project]", "[project", "is not valid TOML"),
        ("pyproject.toml", "LICENSE", "COPYING", "COPYING"),
        (
            "toolchains/tools.toml",
            "ninja==",
            "ninja>=",
            "disagree about ninja. Run `lce-build lock`",
        ),
        ("toolchains/tools.toml", "\nentry", "\nentyr", "needs exactly the strings"),
        ("toolchains/lock.json", '"version": 1,', '"version": 2,', "Upgrade lce-build"),
        ("toolchains/lock.json", '"sha256": "', '"sha256": "x', "has no valid SHA-256"),
        ("toolchains/lock.json", '"tools"', "<<<<<<< HEAD", "is damaged"),
    ],
)
def test_mistakes_in_companion_files_are_named(project, capsys, file, old, new, message):
    edit(project / file, old, new)
    assert main(["plan"]) == 2
    assert message in capsys.readouterr().err


def test_release_file_is_found_above_and_in_any_case(project):
    renamed = (project / "release.yaml").rename(project / "Release.YML")
    assert find_release_file(project / "doubler") == renamed
    with pytest.raises(UsageError, match="pass --config"):
        find_release_file(project.parent)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("2 min", 120), ("5h30m", 19800), ("1.5H", 5400)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "90", "1h30", "1,5h", "-1s", "0s", "5ms", "9999h"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValueError, match=r"not a duration|out of range"):
        parse_duration(text)
