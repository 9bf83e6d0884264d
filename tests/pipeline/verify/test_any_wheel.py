"""`lce-build verify` with no configuration."""

import io
import struct
import tarfile
import zipfile

import pytest

from lce_build.cli import main
from lce_build.verify.artifact import verify_artifact
from lce_build.verify.checklist import checking
from lce_build.verify.inspection import Inspection
from lce_build.verify.records import read_records
from lce_build.wheels.packing import Member, zip_wheel
from tests.engine.builds.support import run

METADATA = "Metadata-Version: 2.1\nName: thing\nVersion: 1\n"
MACH_O_CPUS = {"x86_64": (0x01000007, 3), "aarch64": (0x0100000C, 0)}


def pack(folder, tag, files, metadata=METADATA, stem="thing-1"):
    python, abi, platforms = tag.split("-")
    tags = "".join(f"Tag: {python}-{abi}-{name}\n" for name in platforms.split("."))
    info = {"METADATA": metadata, "WHEEL": f"Wheel-Version: 1.0\n{tags}"}
    files = {**files, **{f"{stem}.dist-info/{name}": text.encode() for name, text in info.items()}}
    wheel = folder / f"{stem}-{tag}.whl"
    wheel.write_bytes(zip_wheel([Member(*file) for file in files.items()], f"{stem}.dist-info"))
    return wheel


def verdicts(file):
    return {each.name: (each.passed, each.detail) for each in verify_artifact(file, None).checks}


def universal(stand_ins, *triples):
    header, body = struct.pack(">II", 0xCAFEBABE, len(triples)), b""
    for triple in triples:
        code = stand_ins.compile("thin.dylib", triple, "-shared").read_bytes()
        cpu = MACH_O_CPUS[triple.partition("-")[0]]
        header += struct.pack(">5I", *cpu, 0x4000 + len(body), len(code), 14)
        body += code.ljust(-(-len(code) // 0x4000) * 0x4000, b"\0")
    return {"thing/a.dylib": header.ljust(0x4000, b"\0") + body}


@pytest.mark.slow
def test_each_half_of_a_universal_file_is_judged(stand_ins, tmp_path):
    both = universal(stand_ins, "x86_64-macos.13.0", "aarch64-macos.14.0")
    assert verify_artifact(pack(tmp_path, "py3-none-macosx_14_0_universal2", both), None).passed
    assert verify_artifact(pack(tmp_path, "py3-none-macosx_13_0_x86_64", both), None).passed
    passed, detail = verdicts(pack(tmp_path, "py3-none-macosx_13_0_arm64", both))["minimum OS"]
    assert passed is False and "needs 14.0" in detail
    half = universal(stand_ins, "x86_64-macos.13.0")
    assert not verdicts(pack(tmp_path, "py3-none-macosx_13_0_universal2", half))["architecture"][0]


@pytest.mark.slow
def test_every_tag_is_a_promise(host_compiler, stand_ins, tmp_path):
    (tmp_path / "a.c").write_text("int getrandom(); int f(void) { return getrandom(0, 0, 0); }")
    run("cc", "-shared", "-fPIC", "a.c", "-o", "a.so", cwd=tmp_path)
    tag = "py3-none-manylinux_2_17_x86_64.manylinux_2_34_x86_64"
    passed, detail = verdicts(pack(tmp_path, tag, {"a.so": (tmp_path / "a.so").read_bytes()}))[
        "policy"
    ]
    assert passed is False and "getrandom@GLIBC_2.25" in detail


@pytest.mark.parametrize(
    ("version", "name", "passed", "start"),
    [
        ("1_1", "a.so", True, "warning: meets musllinux_1_2"),
        ("1_2", "a.so", True, "meets musllinux_1_2"),
        ("1_3", "a.so", True, "meets musllinux_1_2"),
        ("1_2", "thing-1.data/purelib/a.so", False, "auditwheel cannot judge it"),
    ],
)
@pytest.mark.slow
def test_the_policy_of_any_musl(stand_ins, tmp_path, caplog, version, name, passed, start):
    code = stand_ins.compile("a.so", "x86_64-linux-musl", "-shared").read_bytes()
    wheel = pack(tmp_path, f"py3-none-musllinux_{version}_x86_64", {name: code})
    verdict, detail = verdicts(wheel)["policy"]
    assert verdict is passed and detail.startswith(start)
    assert not caplog.records


@pytest.mark.parametrize(
    ("platform", "other", "libc"),
    [("musllinux_1_2", "libc.so.6", "glibc"), ("manylinux_2_17", "libc.musl-x86_64.so.1", "musl")],
)
@pytest.mark.slow
def test_code_for_the_other_c_library_is_not_skipped(stand_ins, tmp_path, platform, other, libc):
    triple, tag = "x86_64-linux-gnu", f"cp312-cp312-{platform}_x86_64"
    stub = stand_ins.compile("stub.so", triple, "-shared", f"-Wl,-soname,{other}")
    (source := tmp_path / "module.c").write_text(
        '__attribute__((visibility("default"))) void PyInit_module(void) {}'
    )
    linked = stand_ins.compile("a.so", triple, "-shared", source, "-Wl,--no-as-needed", stub)
    good, bad = {"good.so": stub.read_bytes()}, linked.read_bytes()
    for files in ({**good, "module.so": bad}, {"helper.so": bad}):
        passed, detail = verdicts(pack(tmp_path, tag, files))["policy"]
        assert passed is False and detail.endswith(f".so is linked to {libc}")
    passed, detail = verdicts(pack(tmp_path, tag, {**good, "helper.so": bad}))["policy"]
    assert passed and detail.startswith("warning: ") and "Not judged: helper.so" in detail


def test_a_second_dist_info_is_a_failure_and_no_crash(tmp_path):
    found = verdicts(pack(tmp_path, "py3-none-any", {"other-1.dist-info/RECORD": b""}))
    assert found["record"][0] is False and "dist-info" in found["record"][1]


def test_a_library_that_holds_no_code_is_never_passed_in_silence(tmp_path):
    tag, text = "py3-none-macosx_11_0_arm64", b"a pointer of Git LFS"
    found = verdicts(pack(tmp_path, tag, {"libz.dylib": text}))
    assert found["architecture"] == (True, "warning: not judged: libz.dylib (no machine code)")
    assert verdicts(pack(tmp_path, tag, {"a.abi3.so": text}))["architecture"][0] is False


def test_an_sdist_may_be_a_zip_file(tmp_path):
    with zipfile.ZipFile(sdist := tmp_path / "thing-2.zip", "w") as archive:
        archive.writestr("thing-2/PKG-INFO", METADATA)
        archive.writestr("thing-2/setup.py", "")
    found = verdicts(sdist)
    assert found["archive"] == (True, "2 files, all readable")
    assert found["metadata"][0] is False and "says thing 1" in found["metadata"][1]


@pytest.mark.slow
def test_what_cannot_be_judged_is_named(stand_ins, tmp_path):
    files = {"a.so": stand_ins.compile("a.so", "aarch64-linux-gnu", "-shared").read_bytes()}
    found = verdicts(pack(tmp_path, "py3-none-manylinux_2_36_loongarch64", files))
    assert found["architecture"][0] is None and "no binary is judged" in found["architecture"][1]


@pytest.mark.slow
def test_a_pure_wheel_is_tested_and_a_later_failure_is_not_forgotten(stand_ins, tmp_path, capsys):
    wheel = pack(tmp_path, "py3-none-any", {"thing.py": b"x = 1"}, METADATA + "License-File: L\n")
    command = ["verify", str(wheel), "--python=3.11", "--test-command"]
    assert main([*command, 'python -c "import thing; assert thing.x == 1"', "--record"]) == 0
    assert "warning: thing 1: license-file" in capsys.readouterr().out.replace("'", "")
    assert main([*command, 'python -c "import thing; assert thing.x == 2"']) == 1
    assert [record.passed for record in read_records(tmp_path)] == [False]


@pytest.mark.slow
@pytest.mark.usefixtures("host_compiler", "only_this_cpu")
def test_known_answers_do_not_excuse_a_module_that_fails_to_import(stand_ins):
    root, tag = stand_ins.root, "cp311-cp311-manylinux_2_17_x86_64"
    (root / "a.c").write_text("void *PyInit_broken(void) { return 0; }")
    run("cc", "-shared", "-fPIC", "-nostdlib", "a.c", "-o", "a.so", cwd=root)
    with zipfile.ZipFile(stand_ins.wheel("linux-x86_64")) as sound:
        files = {name: sound.read(name) for name in sound.namelist() if name.startswith("doubler/")}
    files["doubler/broken.so"] = (root / "a.so").read_bytes()
    wheel = pack(root, tag, files, METADATA.replace("thing", "doubler"), stem="doubler-1")
    report = verify_artifact(wheel, stand_ins.plan)
    assert report.answers
    assert [check.name for check in report.checks if check.passed is False] == ["import"]


@pytest.mark.parametrize(
    ("files", "check", "message"),
    [
        ({"thing-1/setup.py": ""}, "archive", "with a PKG-INFO"),
        ({"thing-1/PKG-INFO": METADATA}, "archive", "pip cannot build it"),
        ({"thing-1/../../a": ""}, "archive", "outside its folder"),
        ({"thing-1/PKG-INFO": METADATA[:-2] + "2", "thing-1/setup.py": ""}, "metadata", "thing 2"),
    ],
)
def test_faulty_sdists(tmp_path, files, check, message):
    with tarfile.open(sdist := tmp_path / "thing-1.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    passed, detail = verdicts(sdist)[check]
    assert passed is False and message in detail


@pytest.mark.parametrize(
    ("platform", "name"),
    [
        ("win_amd64", "old.so"),
        ("macosx_13_0_arm64", "old.bin"),
        ("manylinux_2_17_aarch64", "old.so.bak"),
        ("musllinux_1_2_x86_64", "old.so"),
    ],
)
@pytest.mark.slow
def test_a_stale_host_library_fails_only_a_wheel_that_we_build(stand_ins, tmp_path, platform, name):
    triple = "x86_64-linux-gnu"
    glibc = stand_ins.compile("stub.so", triple, "-shared", "-Wl,-soname,libc.so.6")
    stale = stand_ins.compile("a.so", triple, "-shared", "-Wl,--no-as-needed", glibc)
    wheel = pack(tmp_path, f"py3-none-{platform}", {f"thing/{name}": stale.read_bytes()})
    for is_our_build in (False, True):
        with checking(wheel, platform) as checklist:
            Inspection(wheel, checklist.scratch, is_our_build).run(checklist)
        (check,) = (check for check in checklist.checks if check.name == "architecture")
        assert check.passed is not is_our_build
    assert f"thing/{name} is for the Linux that builds it" in check.detail


@pytest.mark.slow
def test_a_library_may_come_for_several_cpus(stand_ins, tmp_path):
    files = {
        f"attach_{cpu}.so": stand_ins.compile("a.so", f"{cpu}-linux-gnu", "-shared").read_bytes()
        for cpu in ("x86_64", "aarch64")
    }
    for own, passed in {"attach_x86_64.so": True, "other_x86_64.so": False}.items():
        members = {own: files["attach_x86_64.so"], "attach_aarch64.so": files["attach_aarch64.so"]}
        wheel = pack(tmp_path, "cp37-cp37m-linux_x86_64", members)
        verdict, detail = verdicts(wheel)["architecture"]
        assert verdict is passed and "attach_aarch64.so" in detail
