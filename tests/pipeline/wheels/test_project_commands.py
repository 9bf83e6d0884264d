"""A project's own commands and variables, in real builds."""

import functools
import http.server
import os
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

import pytest

from lce_build.wheels.packing import Member, zip_wheel
from tests.engine.builds.support import run
from tests.pipeline.core.support import edit

pytestmark = pytest.mark.slow

BEFORE_ALL = """\
set -e
echo once >> "$1"
mkdir -p "$LCE_BUILD_PREFIX/lib/pkgconfig"
echo 'int three(void) { return 3; }' > three.c
$CC -fPIC -c three.c && $AR rc "$LCE_BUILD_PREFIX/lib/libthree.a" three.o
echo "$LCE_BUILD_PREFIX" > prefix.txt
"""


def failure_of(package):
    (result,) = package.build(expect=1).values()
    return result["failure"]


@pytest.mark.extended
def test_before_all_runs_once_and_reaches_every_python(example, tmp_path):
    package, runs = example("setuptools"), tmp_path / "runs"
    package.append("before.sh", BEFORE_ALL)
    package.append("adder.c", "int three(void);\nint use(void) { return three(); }\n")
    edit(package.root / "setup.py", "py_limited_api=True", 'libraries=["three"]')
    edit(package.root / "setup.py", '"py_limited_api": "cp310"', "")
    package.append(
        "pyproject.toml",
        f"before-all = 'sh {{project}}/before.sh {runs}'\n"
        "before-build = 'test $(cat prefix.txt) = $LCE_BUILD_PREFIX'\n"
        "repair-wheel-command = ['auditwheel show {wheel}', 'echo x > mark', "
        "'python -m zipfile -e {wheel} tree', 'cp mark tree', 'cd tree', "
        "'python -m zipfile -c {dest_dir}/$(basename {wheel}) *']\n",
    )
    results = package.build("--test-command=test -f {wheel}", python="3.11,3.12")
    assert [result["tested"] for result in results.values()] == [True, True]
    assert runs.read_text() == "once\n"
    assert all(
        "mark" in zipfile.ZipFile(package.dist / name).namelist() for name in package.wheels()
    )


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("yum install -y libffi-devel || true", "before-all runs yum"),
        ("echo x > {0}/kept; rm {0}/kept; touch {0}/new; true", "may change only the sources"),
    ],
)
def test_cibuildwheels_before_all_cannot_change_this_machine(example, command, said):
    package = example("setuptools")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder, "kept").write_text("mine")
        package.append("pyproject.toml", f"before-all = '{command.format(folder)}'\n")
        failure = failure_of(package)
        assert said in failure and "`wheels.before_all`" in failure
        assert {file.name: file.read_text() for file in Path(folder).iterdir()} == {"kept": "mine"}


def write_index(folder, name, versions):
    (folder := folder / name.replace("_", "-")).mkdir(parents=True)
    for version in versions:
        info = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": f"VERSION = {version}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        members = [Member(path, text.encode(), False) for path, text in files.items()]
        (folder / f"{name}-{version}-py3-none-any.whl").write_bytes(zip_wheel(members, info))


@pytest.mark.extended
def test_pip_obeys_the_environment_and_then_needs_no_index(example, tmp_path, monkeypatch):
    package, index = example("setuptools"), tmp_path / "index"
    write_index(index, "lce_test_private", [1, 2])
    write_index(other := tmp_path / "other", "lce_test_private", [0])
    package.append("pins.txt", "lce-test-private<2\n")
    check = "import lce_test_private as private; assert private.VERSION == 1"
    package.prepend("setup.py", f"{check}\n")
    edit(package.root / "pyproject.toml", '["setuptools"]', '["setuptools", "lce-test-private"]')
    download = [sys.executable, "-m", "pip", "download", "setuptools"]
    run(*download, f"--dest={index / 'setuptools'}")
    monkeypatch.setenv("TOKEN", token := os.urandom(8).hex())
    options = [f"--test-command=python -c '{check}'", "--test-requires=lce-test-private"]
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=index)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = f"PIP_INDEX_URL=http://me:$TOKEN@127.0.0.1:{server.server_port} PIP_RETRIES=0"
        variables += f" PIP_CONSTRAINT=pins.txt PIP_FIND_LINKS={other}/lce-test-private"
        package.append("pyproject.toml", f"environment = '{variables}'\n")
        try:
            package.build(*options, f"--checkpoint={tmp_path / 'saved'}")
        finally:
            server.shutdown()
    said = package.result.stderr
    assert all(result["tested"] for result in package.build(*options).values())
    assert token not in said + package.result.stderr
    files = filter(Path.is_file, tmp_path.rglob("*"))
    assert not [file for file in files if token.encode() in file.read_bytes()]
