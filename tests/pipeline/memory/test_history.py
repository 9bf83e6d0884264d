import json
from pathlib import Path

import pytest

from lce_build.governor.commands import read_command
from lce_build.governor.history import Entry, History, load_history
from lce_build.governor.scheduler import Estimate
from lce_build.system.errors import UsageError
from lce_build.system.units import MIB

VERSION_1 = Path(__file__).with_name("history-v1.json").read_text()


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path / "cache"))
    (tmp_path / "mes données").mkdir()
    return tmp_path / "mes données" / "history.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_however_it_was_saved(path, encoding):
    path.write_text(VERSION_1, encoding=encoding, newline="\r\n")
    expected = Entry(759169024, 13.7, 5, signature="0123456789ab")
    assert load_history(path).entries == {"CMakeFiles/app.dir/parser.cc.o": expected}


@pytest.mark.parametrize(
    "text",
    [
        VERSION_1[:150],
        "\0" * 100,
        VERSION_1.replace("759169024", '"big"'),
        VERSION_1.replace("13.7", "NaN"),
        VERSION_1.replace("759169024", "-1"),
        VERSION_1.replace('"jobs"', '"jbos"'),
    ],
    ids=range(6),
)
def test_a_damaged_history_is_set_aside(path, capsys, text):
    path.write_text(text)
    assert load_history(path).entries == {}
    (aside,) = path.parent.iterdir()
    assert aside.name in capsys.readouterr().err
    assert aside.read_text() == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1.replace('"format_version": 1', '"format_version": 2'), "newer lce-build"),
        ('{"name": "my-package"}', "not a memory history"),
        ("cmake_minimum_required(VERSION 3.24)", "not a memory history"),
    ],
)
def test_other_files_are_left_alone(path, text, message):
    path.write_text(text)
    with pytest.raises(UsageError, match=message):
        load_history(path)
    assert path.read_text() == text


def test_builds_that_share_a_file_keep_each_others_jobs(path):
    first, second = load_history(path), load_history(path)
    first.learn("a.o", Entry(MIB, 1, 0))
    second.learn("b.o", Entry(MIB, 1, 0))
    first.save(path)
    second.save(path)
    assert json.loads(path.read_text())["jobs"].keys() == {"a.o", "b.o"}


def test_a_new_file_is_guessed_from_its_neighbours_or_else_from_all():
    history = History({"big/a.o": Entry(1600 * MIB, 9, 0), "small/a.o": Entry(100 * MIB, 1, 0)})
    assert history.predict("big/a.o") == Estimate(1600 * MIB, 9, measured=True)
    assert history.predict("big/b.o").peak == pytest.approx(1600 * MIB)
    assert history.predict("other/b.o").peak == pytest.approx(400 * MIB)
    assert not history.predict("big/b.o").measured


def test_a_compiler_cache_hit_does_not_erase_a_heavy_file():
    history = History({"a.o": Entry(1000 * MIB, 60, 0)})
    history.learn("a.o", Entry(5 * MIB, 0.01, 0), may_be_cached=True)
    assert history.predict("a.o").peak > 900 * MIB
    history.learn("a.o", Entry(300 * MIB, 50, 0), may_be_cached=True)
    assert history.predict("a.o").peak == 300 * MIB


def test_without_a_cache_a_file_that_became_lighter_is_believed(tmp_path):
    history = History({"a.o": Entry(1000 * MIB, 60, 0)})
    history.learn("a.o", Entry(5 * MIB, 0.01, 0))
    assert history.predict("a.o").peak == 5 * MIB

    (tmp_path / "gcc").symlink_to(tmp_path / "ccache")
    commands = [["c++"], ["sccache", "c++"], [str(tmp_path / "gcc")]]
    jobs = [read_command([*it, "-c", "ccache"], *[tmp_path] * 3) for it in commands]
    assert [job.uses_a_cache for job in jobs] == [False, True, True]


def test_each_configuration_keeps_its_own_peak(path):
    path.write_text(VERSION_1)
    for configuration, peak in [("debug", 900), ("release", 200), ("arm", 50)]:
        history = load_history(path)
        history.select("a.o", configuration)
        assert not history.predict("a.o").measured
        history.learn("a.o", Entry(peak * MIB, 1, 0))
        history.save(path)
    for configuration, peak in [("release", 200), ("debug", 900), ("arm", 50)]:
        history = load_history(path)
        history.select("a.o", configuration)
        assert history.predict("a.o") == Estimate(peak * MIB, 1, measured=True)


@pytest.mark.parametrize(("position", "lookahead"), [(80, range(77, 84)), (0, range(2, 5))])
def test_a_long_job_is_in_sight_from_the_start(position, lookahead):
    entries = {str(at): Entry(MIB, 15 if at == position else 0.5, at) for at in range(101)}
    assert History(entries).lookahead(4, 1000 * MIB) in lookahead


def test_commands(tmp_path):
    build, source = tmp_path / "build", tmp_path / "a b.CC"
    (build / "lib").mkdir(parents=True)
    (build / "link.rsp").write_text("-o 'bin/my app' a.o")
    source.write_text("int a;")

    def read(*words, cwd=build):
        return read_command(words, cwd, build, tmp_path)

    plain = ["ccache", "c++", "-O2", "-MT", "x.c", "-o", "../a.o", "-c", str(source)]
    job = read(*plain, cwd=build / "lib")
    assert (job.key, job.name, job.kind) == ("a.o", "a b.CC", "compile")
    link = read("c++", "@link.rsp")
    assert (link.key, link.kind) == ("bin/my app", "link")

    signature = job.signature()
    assert read(*plain, "-I/elsewhere", "-ffile-prefix-map=/a=.").signature() == signature
    assert read(*plain, "-g").signature() != signature
    source.write_text("int b;")
    assert job.signature() != signature
