"""The OCI image: its writer, its verifier, and what skopeo and umoci make of it."""

import gzip
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from lce_build.archives.image import pack_image
from lce_build.archives.tar import Member, pack_tar
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS
from lce_build.system.errors import UsageError
from lce_build.verify.image import verify_image
from lce_build.verify.report import Method

pytestmark = pytest.mark.slow

TARGETS = X86, ARM64, ARMV7 = [PLATFORMS[f"linux-{cpu}"] for cpu in ("x86_64", "aarch64", "armv7")]
OCI = "org.opencontainers.image"
PROGRAM = "usr/local/bin/My_tool"


@pytest.fixture(scope="module")
def compile_for(tmp_path_factory, build_tools, require):
    require(host_name() == "linux-x86_64", "x86-64 Linux")
    folder = tmp_path_factory.mktemp("programs")
    caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(folder / "zig"))

    def compile_one(target, name, *flags):
        source = Path(__file__).with_name("file_exists.c")
        command = [build_tools.zig, "cc", "-target", target.triple, "-nostdlib", "-rtlib=none"]
        command += ["-fno-sanitize=all", source, *flags, "-o", folder / name]
        subprocess.run(command, env={**os.environ, **caches}, check=True)
        return folder / name

    return compile_one


@pytest.fixture(scope="module")
def programs(compile_for):
    return {target: compile_for(target, target.name) for target in TARGETS}


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "Zoë's project"
    (folder / "vendor").mkdir(parents=True)
    (folder / "LICENSE").write_text("ours")
    (folder / "vendor/LICENSE").write_text("theirs")
    return folder


@pytest.fixture
def qemu(require):
    for target in (ARM64, ARMV7):
        require(target.emulator.find(), target.emulator.name)


def pack(programs, root, name="My_tool", version="1.2.0+local"):
    file = root / "dist/tool.oci.tar"
    licenses = [root / "LICENSE", root / "vendor/LICENSE"]
    pack_image(programs, name, licenses, version, {f"{OCI}.licenses": "MIT"}, file)
    return file


def failures(file, targets=TARGETS, arguments=None):
    report = verify_image(file, targets, file.parent.parent, arguments)
    return {check.name: check.detail for check in report.checks if check.passed is False}


def members_of(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def tamper(file, part, change):
    """Changes one part of the first platform's image, and corrects all that describes that part."""
    members = members_of(file.read_bytes())

    def path_of(descriptor):
        return "blobs/" + descriptor["digest"].replace(":", "/")

    def store(descriptor, content):
        descriptor.update(digest=f"sha256:{hashlib.sha256(content).hexdigest()}", size=len(content))
        members[path_of(descriptor)] = content

    top, docker = (json.loads(members[name]) for name in ("index.json", "manifest.json"))
    index = json.loads(members[path_of(top["manifests"][0])])
    manifest = json.loads(members[path_of(index["manifests"][0])])
    config = json.loads(members[path_of(manifest["config"])])
    if part == "layer":
        layer = change(members_of(members[path_of(manifest["layers"][0])]))
        config["rootfs"]["diff_ids"] = [f"sha256:{hashlib.sha256(layer).hexdigest()}"]
        store(manifest["layers"][0], gzip.compress(layer))
    for name, document, descriptor in [
        ("config", config, manifest["config"]),
        ("manifest", manifest, index["manifests"][0]),
        ("index", index, top["manifests"][0]),
    ]:
        if part == name:
            change(document)
        store(descriptor, json.dumps(document).encode())
    docker[0].update(Config=path_of(manifest["config"]), Layers=[*map(path_of, manifest["layers"])])
    members.update({"index.json": json.dumps(top), "manifest.json": json.dumps(docker)})
    members.update({name: members[name].encode() for name in ("index.json", "manifest.json")})
    if part == "members":
        change(members)
    file.write_bytes(pack_tar(Member(*member) for member in members.items()))


def test_the_bytes_depend_on_no_path_date_mode_or_order(programs, root, tmp_path):
    first = pack(programs, root).read_bytes()
    other = shutil.copytree(root, tmp_path / "other")
    copies = {target: Path(shutil.copy(programs[target], other)) for target in reversed(TARGETS)}
    for path in [*copies.values(), other / "LICENSE"]:
        path.chmod(0o600)
        os.utime(path, (1e9, 1e9))
    assert pack(copies, other).read_bytes() == first
    # The two runs may share a second, so the clock is looked for in the bytes too.
    layers = [blob for blob in members_of(first).values() if blob.startswith(b"\x1f\x8b")]
    assert [layer[4:8] for layer in layers] == [bytes(4)] * 3
    for content in [first, *layers]:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            assert {(m.mtime, m.uid, m.gid, m.uname) for m in tar} == {(315532800, 0, 0, "")}


def test_without_arguments_it_is_only_inspected(programs, root):
    report = verify_image(pack(programs, root), TARGETS, root, None)
    assert (report.target, report.method) == ("linux", Method.INSPECTED)
    assert [check.passed for check in report.checks] == [True] * 5
    assert report.checks[0].detail.startswith("localhost/my_tool:1.2.0-local,")
    assert report.checks[1].detail == "linux/amd64, linux/arm/v7, linux/arm64"


@pytest.mark.parametrize("target", [X86, PLATFORMS["musllinux-x86_64"]], ids=lambda t: t.name)
def test_the_program_runs_in_the_root_with_the_arguments(programs, root, target):
    file = pack({target: programs[X86]}, root)
    report = verify_image(file, [target], root, ["vendor/LICENSE"])
    assert (report.passed, report.method) == (True, Method.NATIVE)
    assert failures(file, [target], ["no such"]) == {
        "run on linux/amd64": "`My_tool 'no such'` exited with code 3"
    }


def test_without_qemu_it_says_what_did_not_run(programs, root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    report = verify_image(pack(programs, root), TARGETS, root, ["LICENSE"])
    assert (report.passed, report.method) == (True, Method.INSPECTED)
    not_run = [check.name for check in report.checks if check.passed is None]
    assert not_run == ["machine for linux/arm64", "machine for linux/arm/v7"]
    assert "qemu-arm is not on PATH" in report.as_text()


@pytest.mark.extended
def test_the_other_platforms_run_under_qemu(programs, root, qemu):
    file = pack(programs, root)
    report = verify_image(file, TARGETS, root, ["LICENSE"])
    assert (report.passed, report.method) == (True, Method.EMULATED)
    assert [*failures(file, arguments=["missing"])] == [f"run on {t.oci}" for t in TARGETS]


def flip_a_bit(members):
    name = max(members, key=lambda name: members[name].startswith(b"\x1f\x8b"))
    members[name] = members[name][:9] + b"\x03" + members[name][10:]  # Still a sound gzip file.


def layer_of(content=None, **options):
    return lambda files: pack_tar([Member(PROGRAM, content or files[PROGRAM], **options)])


FAULTS = [
    ("members", flip_a_bit, "the digest of blobs/"),
    ("members", lambda members: members.pop("oci-layout"), "it lacks oci-layout"),
    ("members", lambda members: members.update({"index.json": b"[]"}), "malformed"),
    ("members", lambda members: members.update({"manifest.json": b"[]"}), "lists other images"),
    ("index", lambda index: index["manifests"][0].update(size=1), "the size of blobs/"),
    ("index", lambda index: index["manifests"][0].update(digest="sha256:0"), "lacks blobs/"),
    ("index", lambda index: index["manifests"][0].pop("platform"), "lacks the field 'platform'"),
    ("manifest", lambda manifest: manifest.update(schemaVersion=1), "schemaVersion is 1"),
    ("manifest", lambda manifest: manifest["layers"][0].update(size=1), "the size of blobs/"),
    ("manifest", lambda manifest: manifest["config"].update(mediaType="x"), "the mediaType of"),
    ("manifest", lambda manifest: manifest["layers"].clear(), "has 0 layers"),
    ("config", lambda config: config["rootfs"].update(diff_ids=["sha256:0"]), "the diff_id"),
    ("config", lambda config: config.update(architecture="arm64"), "configured for linux/arm64"),
    ("config", lambda config: config["config"].update(Entrypoint=[]), "not one program"),
    ("config", lambda config: config["config"].update(Entrypoint=["/x"]), "has no file /x"),
    ("layer", layer_of(), "has mode 644"),
    ("layer", layer_of(link="/bin/true"), "has no file"),
    ("layer", layer_of(b"#!/bin/sh\n", executable=True), "is not machine code"),
]


@pytest.mark.parametrize(("part", "change", "message"), FAULTS)
def test_a_planted_fault_is_found(programs, root, part, change, message):
    file = pack(programs, root)
    tamper(file, "nothing", None)
    assert failures(file) == {}
    tamper(file, part, change)
    [detail] = failures(file).values()
    assert message in detail


@pytest.mark.parametrize("size", [0, 100, 1700])
def test_a_truncated_file_is_refused(programs, root, size):
    file = pack(programs, root)
    file.write_bytes(file.read_bytes()[:size])
    assert "truncated or damaged" in failures(file)["layout"]


def test_the_platforms_must_be_exactly_those_asked_for(programs, root):
    assert "but must hold linux/amd64" in failures(pack(programs, root), [X86])["platforms"]
    assert "it holds linux/amd64, but" in failures(pack({X86: programs[X86]}, root))["platforms"]


def test_a_program_for_another_platform_or_with_a_library_is_refused(programs, root, compile_for):
    library = compile_for(X86, "libneeded.so", "-shared")
    dynamic = compile_for(X86, "dynamic", "-Wl,--no-as-needed", library)
    found = failures(pack({**programs, X86: dynamic, ARMV7: programs[ARM64]}, root))
    assert [*found] == ["entry point for linux/amd64", "entry point for linux/arm/v7"]
    assert "Link it statically" in found["entry point for linux/amd64"]
    assert "is built for linux-aarch64" in found["entry point for linux/arm/v7"]


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        ([], {}, "needs a target"),
        (["windows-x86_64"], {}, "cannot hold windows-x86_64"),
        (["linux-x86_64", "musllinux-x86_64"], {}, "both linux/amd64"),
        (["linux-x86_64"], {"name": "bin/tool"}, "cannot name an image"),
        (["linux-x86_64"], {"name": ".."}, "cannot name an image"),
        (["linux-x86_64"], {"version": ""}, "cannot tag an image"),
    ],
)
def test_bad_input_writes_nothing(root, targets, options, message):
    with pytest.raises(UsageError, match=message):
        pack({PLATFORMS[name]: root / "LICENSE" for name in targets}, root, **options)
    assert not (root / "dist").exists()


@pytest.mark.extended
def test_skopeo_and_umoci_unpack_each_platform_and_its_program_runs(programs, root, qemu, require):
    require(shutil.which("skopeo") and shutil.which("umoci"), "skopeo and umoci")

    def run(*command):
        return subprocess.run(command, cwd=root, check=True, stdout=subprocess.PIPE).stdout

    archive = pack(programs, root).relative_to(root)
    skopeo = ("skopeo", "--insecure-policy")
    run(*skopeo, "copy", "--all", f"oci-archive:{archive}", "oci:all:copy")
    index = json.loads(run(*skopeo, "inspect", "--raw", "oci:all:copy"))
    labels = {f"{OCI}.title": "My_tool", f"{OCI}.version": "1.2.0+local", f"{OCI}.licenses": "MIT"}
    assert index["annotations"] == labels
    for target, tag, choice in [
        (X86, "amd64", ["--override-arch=amd64"]),
        (ARM64, "arm64", ["--override-arch=arm64"]),
        (ARMV7, "arm-v7", ["--override-arch=arm", "--override-variant=v7"]),
    ]:
        run(*skopeo, *choice, "copy", "oci:all:copy", f"oci:one:{tag}")
        run("umoci", "unpack", "--rootless", "--image", f"one:{tag}", tag)
        files = root / tag / "rootfs"
        assert (files / "usr/share/licenses/My_tool/LICENSE").read_text() == "ours"
        assert (files / "usr/share/licenses/My_tool/vendor/LICENSE").read_text() == "theirs"
        [entry_point] = json.loads((root / tag / "config.json").read_text())["process"]["args"]
        program = files / entry_point.lstrip("/")
        assert program.read_bytes() == programs[target].read_bytes()
        run(*([] if target is X86 else [target.emulator.find()]), program, "LICENSE")

        for_docker = f"docker-archive:{archive}:localhost/my_tool:1.2.0-local-{tag}"
        run(*skopeo, "copy", for_docker, f"oci:docker:{tag}")
        config = json.loads(run(*skopeo, "inspect", "--config", f"oci:docker:{tag}"))
        assert config["architecture"] == tag.partition("-")[0]
        assert (config["config"]["User"], config["config"]["Labels"]) == ("65532:65532", labels)
