import argparse
import json
import shutil

import pytest

from lce_build.cli import doctor as command
from lce_build.system.errors import exit_code_of


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "caché folder"
    monkeypatch.setenv("LCE_BUILD_CACHE", str(folder))
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, outside any project."""
    folder = tmp_path / "Zoë's work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def script(tmp_path):
    """`script(name, body)` writes a program into `script.folder`."""

    def write(name, body):
        path = write.folder / name
        path.write_text(f"#!/bin/sh\n{body}\n", encoding="utf-8")
        path.chmod(0o755)
        return path

    write.folder = tmp_path / "my tóols"
    write.folder.mkdir()
    return write


@pytest.fixture
def bare_path(script, monkeypatch):
    """Leaves only `script`'s programs on PATH. `bare_path(name)` brings a real one back."""
    real = {name: shutil.which(name) for name in ("make", "qemu-arm")}
    monkeypatch.setenv("PATH", str(script.folder))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CXX", raising=False)
    return lambda name: real[name] and not (script.folder / name).symlink_to(real[name])


@pytest.fixture
def doctor(capsys):
    """Runs the command. With --json, `.checks` maps each name to its result."""

    def run(*arguments):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        code = exit_code_of(lambda: command.run(parser.parse_args(list(map(str, arguments)))))
        out, err = capsys.readouterr()
        document = json.loads(out) if "--json" in arguments and out else {"checks": []}
        checks = {check["name"]: check for check in document["checks"]}
        assert all(it["fix"] for it in checks.values() if it["status"] in {"failed", "warning"})
        failed = {name for name, check in checks.items() if check["status"] == "failed"}
        return argparse.Namespace(
            code=code, out=out, err=err, document=document, checks=checks, failed=failed
        )

    return run
