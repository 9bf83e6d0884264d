"""Saving and restoring compiles that name their headers as MSVC does, in any language."""

import os

import pytest
from lce_build.checkpoint.job_files import Unsavable
from lce_build.checkpoint.show_includes import ShowIncludes

from lce_build.build.drivers.cmake import CMakeBuild
from lce_build.checkpoint.job_results import JobResults
from lce_build.checkpoint.store import Checkpoint
from lce_build.governor.commands import read_command

ENGLISH, GERMAN = "Note: including file: ", "Hinweis: Einlesen der Datei: "
CHINESE, JAPANESE = "注意: 包含文件:  ", "メモ: インクルード ファイル:  "


class Machine:
    """A configured build folder with one compile, whose checkpoint is shared with the others."""

    def __init__(self, folder, checkpoint, ninja=b"", languages=(), make=None):
        self.source, self.build, self._checkpoint = folder / "source", folder / "build", checkpoint
        for made in (self.source, self.build / "CMakeFiles", self.build / ".lce-build"):
            made.mkdir(parents=True)
        self.header, self.list = self.source / "é h.h", self.build / "a.obj.d"
        for file in (self.header, self.source / "a.c"):
            file.write_text("int one;\n")
            os.utime(file, (1, 1))
        if ninja:
            rules = b"# rules\r\nmsvc_deps_prefix = %b\r\n\r\n" % ninja
            (self.build / "CMakeFiles" / "rules.ninja").write_bytes(rules)
        (self.build / ".lce-build" / "include-prefixes").write_bytes("\n".join(languages).encode())
        words = ["cl", "/showIncludes", "-o", "a.obj", "-c", str(self.source / "a.c")]
        if make is not None:
            options = ["--dep-file=a.obj.d", f"--filter-prefix={make}", "--"]
            words = ["cmake", "-E", "cmake_cl_compile_depends", *options, *words]
        self._job = read_command(words, self.build, self.build, self.source)

    def line(self, prefix):
        return prefix + bytes(self.header) + b"\r\n"

    def save(self, stdout=b"", stderr=b""):
        (self.build / "a.obj").write_text("code")
        self._results().save(self._job, 2, (stdout, stderr))

    def restore(self):
        return self._results().restore(self._job)

    def _results(self):
        return JobResults(self._checkpoint, CMakeBuild(None, self.source, self.build), lambda: None)


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path / "saved", "a project")


@pytest.fixture
def machine(tmp_path_factory, checkpoint):
    return lambda *args, **more: Machine(tmp_path_factory.mktemp("m"), checkpoint, *args, **more)


@pytest.mark.parametrize("prefix", [GERMAN.encode(), CHINESE.encode("gbk"), ENGLISH.encode()])
def test_a_job_is_replayed_in_this_builds_language_until_its_header_changes(machine, prefix):
    first, second = machine(prefix), machine(JAPANESE.encode("cp932"))
    first.save(b"a.c\r\n" + first.line(prefix + b"  ") + b"warning\r\n")
    replayed = b"a.c\r\nwarning\r\n" + JAPANESE.encode("cp932") + bytes(second.header) + b"\n"
    assert second.restore() == (replayed, b"")
    second.header.write_text("int two;\n")
    assert second.restore() is None


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_language_may_have_another_prefix_than_ninjas(machine, stream):
    mixed = machine(ENGLISH.encode(), [CHINESE, ENGLISH])
    mixed.save(**{stream: mixed.line(CHINESE.encode())})
    assert mixed.restore() == (ENGLISH.encode() + bytes(mixed.header) + b"\n", b"")


@pytest.mark.parametrize("detected", [b"", ENGLISH.encode(), CHINESE.encode()])
def test_a_job_with_an_unknown_prefix_is_not_saved(machine, checkpoint, detected):
    here = machine(detected)
    with pytest.raises(Unsavable, match="prefix is unknown"):
        here.save(b"a.c\r\n" + here.line(CHINESE.encode("gbk")))
    assert not checkpoint.results


def test_a_job_without_headers_is_saved_only_if_the_prefix_is_known(machine):
    with pytest.raises(Unsavable, match="prefix is unknown"):
        machine().save(b"a.c\r\n")
    machine(GERMAN.encode()).save(b"a.c\r\n")
    later = machine()
    assert later.restore()
    assert (later.build / "a.obj").read_text() == "code"


def test_under_make_the_headers_are_in_cmakes_list(machine):
    first, second = machine(make=GERMAN), machine(make=CHINESE)
    first.list.write_bytes(first.line(b""))
    first.save(b"a.c\n")
    assert second.restore() == (b"a.c\n", b"")
    assert second.list.read_bytes() == bytes(second.header) + b"\n"
    second.header.write_text("int two;\n")
    assert second.restore() is None


@pytest.mark.parametrize("detected", ["", ENGLISH])
def test_under_make_a_job_with_an_unknown_prefix_is_not_saved(machine, detected):
    here = machine(make=detected)
    line = here.line(GERMAN.encode())
    here.list.write_bytes(b"" if detected else line)  # An empty prefix matches every line.
    with pytest.raises(Unsavable, match="prefix is unknown"):
        here.save(line if detected else b"")


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
def test_prefixes_and_names_may_be_in_the_consoles_code_page(tmp_path, encoding):
    (tmp_path / "表.h").touch()  # In cp932, its second byte is a backslash.
    includes = ShowIncludes(b"", [JAPANESE], ["utf-8", "cp850", "cp932"])
    printed = f"a.c\r\n{JAPANESE}表.h\r\n{JAPANESE} C:\\a b.h".encode(encoding)
    assert includes.take(printed, tmp_path) == (b"a.c\r\n", ["表.h", "C:\\a b.h"])
