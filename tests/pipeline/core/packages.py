"""Publishes real, tiny packages on the `mirror` fixture."""

import io
import json
import tarfile
import zipfile

from lce_build.system.files import sha256_of


def publish_wheel(mirror, name, files, version="1.0"):
    info = f"{name}-{version}.dist-info"
    members = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    wheel = mirror.folder / "simple" / name / f"{name}-{version}-py3-none-any.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in members.items():
            archive.writestr(member, text)
    return wheel


def publish_conda(mirror, name, files, depends=()):
    index = {"name": name, "version": "1.0", "build": "0", "build_number": 0}
    index |= {"subdir": "linux-64", "depends": list(depends)}
    paths = [{"_path": path, "path_type": "hardlink"} for path in files]
    members = {
        **files,
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps({"paths_version": 1, "paths": paths}),
    }
    channel = mirror.folder / "conda-forge"
    for subdir in ("linux-64", "noarch"):
        if not (channel / subdir).exists():
            (channel / subdir).mkdir(parents=True)
            empty = {"info": {"subdir": subdir}, "packages": {}}
            (channel / subdir / "repodata.json").write_text(json.dumps(empty))

    package = channel / "linux-64" / f"{name}-1.0-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        for member, text in members.items():
            entry = tarfile.TarInfo(member)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))

    listing = package.with_name("repodata.json")
    repodata = json.loads(listing.read_text())
    repodata["packages"][package.name] = {**index, "sha256": sha256_of(package)}
    listing.write_text(json.dumps(repodata))
    return package
