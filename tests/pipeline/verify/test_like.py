"""`lce-build verify --like`."""

import json

import pytest

from lce_build.cli import main
from lce_build.verify.comparison import compare
from tests.pipeline.verify.test_any_wheel import pack
from tests.pipeline.verify.test_modules import HEAD

LINUX = "cp312-cp312-manylinux_2_17_x86_64"
TERMS = "Permission is granted to anyone to use this software for any purpose whatever. " * 3
OTHER_TERMS = b"Redistribution in binary form must reproduce this notice in the documentation."


def wheel(folder, version, files=(), tag=LINUX, requires=">=3.10"):
    (folder := folder / str(len(list(folder.iterdir())))).mkdir()
    metadata = (
        f"Metadata-Version: 2.1\nName: thing\nVersion: {version}\nRequires-Python: {requires}"
    )
    files = {name.replace("INFO", f"thing-{version}.dist-info"): data for name, data in files}
    return pack(folder, tag, files, metadata, stem=f"thing-{version}")


def losses(new, old):
    checks = (check for check in compare(new, old) if not check.detail.startswith("no loss"))
    return {each.name.removeprefix("like: "): (each.passed, each.detail) for each in checks}


@pytest.mark.slow
def test_modules_and_libraries_are_known_under_other_file_names(stand_ins, tmp_path_factory):
    def code(function):
        source = f"{HEAD}EXPORT void {function}(void) {{}}"
        return stand_ins.compile_text(source, "a.so", "x86_64-linux-gnu")

    folder = tmp_path_factory.mktemp("wheels")
    core, webp, png, font = map(code, ["PyInit_core", "PyInit_webp", "png_read", "FT_Init"])
    old = {
        "thing/core.cpython-311-x86_64-linux-gnu.so": core,
        "thing/webp.cpython-311-x86_64-linux-gnu.so": webp,
        "thing.libs/libpng16-d00bd151.so.16.49.0": png,
        "thing.libs/libfreetype-083ff72c.so.6.20.2": font,
        "thing.libs/libquadmath-96973f99-934c22de.so.0": code("sinq"),
    }
    new = {"thing/core.abi3.so": core, "thing.libs/libpng18-0a1b2c3d.so.18": png}
    assert losses(wheel(folder, 2, new.items()), wheel(folder, 1, old.items())) == {
        "modules": (False, "lost the compiled module thing.webp"),
        "libraries": (
            False,
            "lost libfreetype-083ff72c.so.6.20.2\n"
            "warning: lost libquadmath-96973f99-934c22de.so.0, a compiler's runtime",
        ),
    }
    new |= {"thing/codecs/webp.abi3.so": webp, "thing.libs/libtext.so": font}
    found = losses(wheel(folder, 2, new.items()), wheel(folder, 1, old.items()))
    assert found["modules"] == (True, "warning: thing.webp is now thing.codecs.webp")
    assert found["libraries"][0] and "is now within libtext.so" in found["libraries"][1]


@pytest.mark.parametrize(("version", "passed"), [(1, False), (2, True)])
def test_python_modules_may_leave_only_with_a_new_version(tmp_path, version, passed):
    files = [(f"thing/{name}.py", b"") for name in ("__init__", "old/__init__", "old/part")]
    found = losses(wheel(tmp_path, version, files[:1]), wheel(tmp_path, 1, files))
    assert found["modules"][0] is passed and found["modules"][1].endswith("modules thing.old")


def test_licences_are_followed_by_their_text(tmp_path):
    own, other = (f"Copyright 2020 {name}. {TERMS}".encode() for name in ("Ann", "Bob"))
    old = wheel(tmp_path, 1, [("INFO/LICENSE", own + OTHER_TERMS), ("INFO/LICENSE.zlib", other)])

    def since(*files):
        return losses(wheel(tmp_path, 2, files), old).get("licences")

    ours, moved = ("INFO/licenses/LICENSE", own), ("z/COPYING", other.replace(b"2020", b"2026"))
    assert since(("INFO/LICENSE", own + OTHER_TERMS + other)) is None
    assert since(("INFO/LICENSE", own + OTHER_TERMS), moved) is None
    assert since(("INFO/LICENSE", own + OTHER_TERMS)) == (False, "lost LICENSE.zlib")
    passed, detail = since(ours, moved)
    assert passed and detail.startswith("warning: LICENSE has lost ")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("py3-none-manylinux2014_x86_64", "py3-none-manylinux_2_17_aarch64", None),
        (LINUX, "cp313-cp313-manylinux1_x86_64", None),
        ("py3-none-macosx_10_9_universal2", "py3-none-macosx_10_9_x86_64", "and not macosx_10_9_u"),
        (LINUX, "cp312-cp312-manylinux_2_28_x86_64", "needs glibc 2.28, and not 2.17"),
        (LINUX, "cp312-cp312-linux_x86_64", "is for linux_x86_64"),
        ("py3-none-musllinux_1_1_x86_64", "py3-none-musllinux_1_2_x86_64", "musl 1.2, and not 1.1"),
        ("py3-none-macosx_11_0_arm64", "py3-none-macosx_13_0_arm64", "(arm64) 13.0, and not 11.0"),
        ("cp39-abi3-win_amd64", "cp312-cp312-win_amd64", "needs Python 3.12, and not 3.10"),
        ("py3-none-any", "py3-none-win_amd64", "is for win_amd64, and not any"),
    ],
)
def test_a_raised_floor_fails(tmp_path, old, new, message):
    found = losses(wheel(tmp_path, 1, tag=new), wheel(tmp_path, 1, tag=old))
    if message:
        assert found["floor"][0] is False and message in found["floor"][1]
    else:
        assert found == {}


def test_a_new_version_may_drop_a_python(tmp_path):
    found = losses(wheel(tmp_path, 2, requires=">=3.11"), wheel(tmp_path, 1))
    assert found == {"floor": (True, "warning: needs Python 3.11, and not 3.10")}


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = (wheel(tmp_path, 1, tag=f"py3-none-macosx_{each}_0_arm64") for each in (11, 13))
    (records := new.parent / "records").mkdir()
    assert main(["verify", str(new), "--like", str(old), "--json"]) == 1
    (file,) = json.loads(capsys.readouterr().out)["files"]
    assert [check["name"] for check in file["checks"] if check["passed"] is False] == [
        "like: floor"
    ]
    assert list(records.iterdir()) == []
    assert main(["verify", str(old), "--like", str(new)]) == 0
    mistakes = {
        "there is no such file": [new, "--like", "none.whl"],
        "another system": [new, "--like", wheel(tmp_path, 1)],
        "2 were given": [new, old, "--like", old],
    }
    for message, arguments in mistakes.items():
        assert main(["verify", *map(str, arguments)]) == 2
        assert message in capsys.readouterr().err
