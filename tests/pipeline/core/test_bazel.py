"""What lce-build reads and decides for Bazel, without running it."""

import argparse
import codecs
import shutil
import socket
from pathlib import Path

import pytest

from lce_build.build.drivers.bazel_support import has_workspace_rules, needs_the_registry
from lce_build.build.drivers.bazel_versions import pinned_bazel
from lce_build.builders import artifacts_of
from lce_build.checkpoint.action_results import read_action_result
from lce_build.checkpoint.staged_run import _shows_failure
from lce_build.cli.options import add_remote_arguments, remote_of
from lce_build.config.release_file import read_plan
from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.governor.actions import read_action
from lce_build.governor.history import Entry, History
from lce_build.platforms.host import host_name
from lce_build.system.errors import UsageError
from lce_build.system.units import MIB

from .support import ROOT, edit

EXECROOT = Path("/base/execroot/_main")
SANDBOX = ["/install/linux-sandbox", "-T", "60", "-w", "/tmp", "--"]
WRAPPER = ["/install/process-wrapper", "--timeout=0", "--kill_delay=15"]
BIN = "bazel-out/k8-opt/bin"


@pytest.mark.parametrize(
    ("sandbox", "command", "expected"),
    [
        (SANDBOX, f"external/gcc/gcc.sh -c p/a.c -o {BIN}/a.o", ("compile", "p/a.c", 0)),
        (WRAPPER, f"/usr/bin/clang++-17 a.o -o {BIN}/a", ("link", f"{BIN}/a", 0)),
        (WRAPPER, f"/bin/bash -c gcc -c a.c -o {BIN}/p/a.o", ("action", "p/a.o", 0)),
        (WRAPPER, f"tools/protoc a.c -o {BIN}/a.bin", ("action", "a.bin", 0)),
        (SANDBOX, "tools/test/test-setup.sh p/check", ("action", "p/check", 60)),
        ([*WRAPPER, "/usr/bin/sandbox-exec", "-f", "x.sb"], "ar rcs", ("action", "ar", 0)),
    ],
)
def test_only_a_compiler_is_taken_for_one(sandbox, command, expected):
    job = read_action([*sandbox, *command.split()], EXECROOT)
    assert (job.kind, job.name, job.timeout) == expected
    assert (job.sandbox, job.arguments) == (tuple(sandbox), tuple(command.split()))


def test_probes_and_repository_rules_are_no_jobs():
    assert read_action([*SANDBOX, "/bin/true"], EXECROOT) is None
    assert read_action([*WRAPPER, "gcc", "-o", "a", "a.c"], Path("/base/external/x")) is None


def field(number, *parts):
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size = [len(content)] if len(content) < 128 else [len(content) & 127 | 128, len(content) >> 7]
    return bytes([number << 3 | 2, *size]) + content


def test_an_entry_of_the_disk_cache_names_all_of_its_blobs():
    def digest(number, letter):
        return field(number, field(1, letter * 64), b"\x10\xac\x02")

    tree = field(1, field(1, field(1, "x"), digest(2, "c"))) + field(2, field(1, digest(2, "d")))
    long_name = "n" * 200
    message = field(2, field(1, long_name), digest(2, "a"), b"\x20\x01")
    message += field(3, field(1, "folder"), digest(3, "b")) + digest(6, "e")
    message += field(8, field(1, "f" * 64))  # Empty.
    result = read_action_result(message, {"b" * 64: tree}.__getitem__)
    assert (result.outputs, result.stdout) == ([long_name, "folder"], "e" * 64)
    assert sorted(result.blobs) == [letter * 64 for letter in "abcde"]


@pytest.mark.parametrize(
    ("line", "is_failure"),
    [
        (b"\r\x1b[1A\x1b[K\x1b[31m\x1b[1mERROR: \x1b[0m/BUILD:1:8: Executing genrule failed", True),
        (b"FAIL: //:check (see test.log)", True),
        (b"FAIL: //:flaky (see test_attempts/attempt_1.log)", False),
        (b"FAIL: a probe of configure", False),
        (b"TIMEOUT: //:check (Summary)", True),
        (b"\x1b[32mINFO: \x1b[0mFrom Compiling a.c: no ERROR: here", False),
    ],
)
def test_a_failure_is_seen_before_time_runs_out(tmp_path, line, is_failure):
    (tmp_path / "log").write_bytes(b"Loading\n" + line + b"\n")
    assert _shows_failure(tmp_path / "log") is is_failure


@pytest.mark.skipif(host_name() != "linux-x86_64", reason="Bazel is pinned for x86-64 Linux")
def test_the_version_is_chosen_as_bazelisk_would_or_refused(tmp_path, monkeypatch):
    monkeypatch.delenv("USE_BAZEL_VERSION", raising=False)

    def major(text):
        (tmp_path / ".bazelversion").write_bytes(codecs.BOM_UTF8 + f"{text}\r\n".encode())
        return pinned_bazel(tmp_path, read_lock(SHIPPED))[1].major

    assert [*map(major, ["", "7.7.1", "8.x", "# Ours\n8.*", "9", "latest"])] == [7, 7, 8, 8, 9, 9]
    for other in ("7.4.1", "7.7.10", "6.x", "last_green"):
        with pytest.raises(UsageError, match=rf"Bazel {other}, and lce-build has 7\S+, 8\S+, 9"):
            major(other)
    (tmp_path / ".bazeliskrc").write_text("USE_BAZEL_VERSION=8.x\n")
    assert major("7.4.1") == 8
    monkeypatch.setenv("USE_BAZEL_VERSION", "9.x")
    assert major("7.4.1") == 9


def test_dependencies_are_noticed_wherever_they_are_declared(tmp_path):
    (tmp_path / "WORKSPACE").write_text('workspace(name = "old")\nhttp_archive(name = "a")\n')
    (module := tmp_path / "MODULE.bazel").write_text('bazel_dep(name = "lce_toolchains")\n')
    assert has_workspace_rules(tmp_path) and not needs_the_registry(tmp_path)
    module.write_text('include("//:deps.MODULE.bazel")\n')
    (tmp_path / "deps.MODULE.bazel").write_text('bazel_dep(name = "rules_cc", version = "1")\n')
    assert needs_the_registry(tmp_path) and not has_workspace_rules(tmp_path)


@pytest.fixture
def release_file(tmp_path):
    project = shutil.copytree(ROOT / "examples/wheels/bazel-extension", tmp_path / "project")
    edit(project / "release.yaml", "linux-x86_64, linux-aarch64, ", "")
    return project / "release.yaml"


def test_one_abi3_wheel_serves_all_but_the_free_threaded(release_file):
    edit(release_file, '"3.13"]\n  bazel:', '"3.13", 3.14t]\n  bazel:\n    abi3: true')
    files = [artifact.file for artifact in artifacts_of(read_plan(release_file))]
    assert files == [f"spread-1.0-{tag}-win_amd64.whl" for tag in ("cp311-abi3", "cp314-cp314t")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("spread._core", "spread/_core.so", "a module's name"),
        ("  bazel:", "  bazel:\n    abi3: cp311", "true or false"),
    ],
)
def test_a_mistaken_extension_is_refused(release_file, old, new, message):
    edit(release_file, old, new)
    with pytest.raises(UsageError, match=message):
        read_plan(release_file)


def test_the_executor_is_told_the_heaviest_action_rounded_up(tmp_path, capsys):
    add_remote_arguments(parser := argparse.ArgumentParser())
    with socket.create_server(("127.0.0.1", 0)) as server:
        executor = f"--remote-executor=grpc://127.0.0.1:{server.getsockname()[1]}"
        remote = remote_of(parser.parse_args([executor, "--remote-memory=memory={MiB}M"]))
    history = tmp_path / "history.json"
    assert remote.options_for(tmp_path, history) == [*remote.options]
    assert "no memory was measured yet" in capsys.readouterr().err
    history.write_bytes(
        History({"a": Entry(90 * MIB, 1, 0), "b": Entry(600 * MIB, 1, 1)}).to_json()
    )
    told = remote.options_for(tmp_path, history)[-1]
    assert told == "--remote_default_exec_properties=memory=1024M"
