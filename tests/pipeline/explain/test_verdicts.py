from pathlib import Path

import pytest

from lce_build.explain.explanation import Kind
from lce_build.explain.job_output import ran_out_of_memory

KILLED = "g++: fatal error: Killed signal terminated program cc1plus"
ERROR = "a.cc:1:2: error: expected ';'"
TRUNCATED = "a.o: file not recognized: file truncated"
CURL = "curl: (22) The requested URL returned error: 404"
BUSY = ["Building"] * 60
EXHAUSTED = "virtual memory exhausted: Cannot allocate memory"
NO_VERSION = "ERROR: No matching distribution found for a"
REMARK = "The library z could not be found."
GAVE_UP = "ERROR: Failed building wheel for a"
TOO_LONG = "FileNotFoundError: [WinError 206] The filename or extension is too long"
MISMATCH = "CMake Error at a.txt:3 (file):\n  file DOWNLOAD HASH mismatch\n\n  a\n  b\n  c\n"


def wordings():
    for row in Path(__file__).with_name("wordings.txt").read_text().splitlines():
        label, _, text = row.partition(" ")
        if label == "=":
            kind = Kind(text)
        elif label != "#":
            assert label in ("local", "report", "source", "ours"), f"No source confirms: {row}"
            yield kind, text.strip()


def test_every_kind_has_wordings():
    assert {kind for kind, _ in wordings()} == set(Kind)


@pytest.mark.parametrize(("kind", "line"), list(wordings()))
def test_wording(explain, kind, line):
    found = explain(f"[1/2] Building a.o\n{line}\nninja: build stopped: subcommand failed.\n")
    assert (found.kind, found.line, found.line_number) == (kind, line, 2)


@pytest.mark.parametrize(
    ("lines", "deciding"),
    [
        (["{standard input}:9: Error: unknown pseudo-op", KILLED, "make: *** [a] Error 1"], 2),
        (["ld terminated with signal 7 [Bus error]", "cp: No space left on device"], 2),
        ([KILLED, TRUNCATED], 1),
        (["Killed", TRUNCATED, "b.o: undefined reference to `f'"], 1),
        ([KILLED, "Out of memory: Killed process 7 (cc1plus)"], 2),
        (["timeout: sending signal KILL to command 'make'", KILLED], 1),
        (["sh: 1: ccache: not found", ERROR, ERROR, "Process completed with exit code 137."], 2),
        ([CURL, ERROR], 2),
        ([CURL, "a.tgz: computed checksum did NOT match"], 1),
        ([CURL, *BUSY, "a.tgz: computed checksum did NOT match"], 62),
        ([CURL, "tar: Error is not recoverable", "error: no sources"], 1),
        ([CURL, *BUSY, "error: no sources"], 62),
        ([CURL, "make: *** [a] Error 22", *BUSY, "error: no sources"], 1),
        ([CURL, "##[group]Run make", "##[error]Process completed with exit code 2."], 3),
        ([CURL, "##[error]It failed.", "##[group]Run cleanup", "error: no sources"], 1),
        ([ERROR, "-- Configuring done", "error: no sources"], 3),
        ([ERROR, "ERROR: Failed building wheel for a", "Successfully built b"], 1),
        (["error: subprocess-exited-with-error", "      KeyError: 'a'"], 2),
        (["fatal: not a git repository", "FAILED: a.so", "mold: fatal: bad script"], 3),
        (["error: failed to download `a v1`", "  feature `edition2024` is required"], 2),
        (["error: failed to download `a v1`", "  failed to parse manifest at `/registry/a`"], 2),
        (["CMake Error at a.txt:4 (message):", "  Set A first"], 2),
        (["CMake Warning at a.txt:4 (message):", "  Set A first", ERROR], 3),
        (["CMake Error at a.txt:4 (message):", "", "      Failed to download file."], 3),
        (["thread 'main' panicked at build.rs:1:2:", "libz is not installed"], 2),
        (["error: subprocess-exited-with-error", REMARK, GAVE_UP], 2),
        ([REMARK, *BUSY, GAVE_UP], 62),
        ([REMARK, "error: no sources", GAVE_UP], 2),
    ],
)
def test_the_root_cause_decides(explain, lines, deciding):
    assert explain("\n".join(lines)).line_number == deciding


@pytest.mark.parametrize(
    "text",
    [
        "a.cc:1:2: warning: #warning error: out of memory",
        "WARNING: Retrying after connection broken by 'Read timed out.'",
        "test_io.py::test_write[write: No space left on device] PASSED",
        "[       OK ] Signals/Name.Is: Illegal instruction (0 ms)",
        f"+ echo '{KILLED}'",
        f"##[group]Run grep '{KILLED}' log",
        f'   12 |   puts("{KILLED}");',
        f'  puts("{KILLED}");\n       ^~~~',
        "[3/9] Building CXX object timeout.cc.o\ng++ -Werror -c timeout.cc",
        "/b/CMakeFiles/CMakeScratch/TryCompile-x/a.c:2:1: fatal error: x.h: No such file",
        "ld: cmTC_1.dir/a.o: in function `main':\na.c:(.text+0x1): undefined reference to `f'",
        f"lce-build: retrying a.cc alone: {KILLED}",
        "lce-build: requeued a.cc: out of memory",
        "CMake Warning at a.txt:1 (find_package):\n  By not providing it\n\n  Could NOT find Z",
        "-- Could NOT find Z (missing: Z_DIR)",
        "W: Failed to fetch http://example.org/a  Could not resolve host: example.org",
        "warning: spurious network error (2 tries remaining): [6] Could not resolve host",
        "gcc -c /tmp/tmpa1b2c3d4.cpp\ngcc: error: unrecognized command line option '-std=c++17'",
        "/tmp/tmpa1b2c3d4/test_openmp.c:1:10: fatal error: omp.h: No such file or directory",
        "curl: (28) Connection timed out. Will retry in 1 seconds",
        "ModuleNotFoundError: No module named 'a'\nSuccessfully installed b-1.0",
        REMARK,
        "/usr/bin/c++ -DMESSAGE=[Too many open files] -pthread -c a.cc",
        "Failed to upload the coverage report",
    ],
)
def test_what_never_decides(explain, text):
    assert explain(text).line is None
    assert not ran_out_of_memory(text.encode())


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (f"$ make -j\n{EXHAUSTED}", ["out-of-memory", "address-space"]),
        (f"-- Target: armv7l\n{EXHAUSTED}", ["address-space", "out-of-memory"]),
        ("make: *** [a.dylib] Killed: 9", ["unknown", "out-of-memory"]),
        ("""  File "site-packages/delocate/a.py", line 7\nKeyError: 'arm64'""", ["wheel-repair"]),
        (" - Uploading a.whl 100%\n[UploadError]\nHTTP Error 400: Bad Request", ["upload-refused"]),
        (
            "Uploading a.whl\n[HTTPError]\n400 Client Error: File already exists.",
            ["upload-refused"],
        ),
        ("Uploading a.conda\n[ERROR] ('Method Not Allowed', 405)", ["upload-refused"]),
        ("Run a/action-gh-release\nError: Bad credentials", ["upload-refused"]),
        ("Error: Bad credentials", ["unknown"]),
        ("finding DLL dependencies\nTraceback\nStopIteration", ["wheel-repair"]),
        ("error: expected `;`\n --> src/a.rs:1:2", ["compile-error"]),
        ("a.f90:1:2:\n\nError: Rank mismatch in argument", ["compile-error"]),
        (
            "FAILED: a.cu.o\nnvcc -c a.cu\nSegmentation fault",
            ["compiler-crash", "out-of-memory", "resource-limit"],
        ),
        ("RuntimeError: Could not find HDF5.", ["dependency-missing", "unknown"]),
        ("CMake Error:\n  This requires the Z library.", ["dependency-missing", "unknown"]),
        (
            'CMake Error:\n  Could NOT find CUDA (missing: A) (Required is at least version "9")',
            ["dependency-missing"],
        ),
        (
            f"g++ -o a.pyd {'obj/a.o ' * 5000}\n  _winapi.CreateProcess(program, line)\n{TOO_LONG}",
            ["resource-limit", "path-too-long"],
        ),
        (f"  os.mkdir(name)\n{TOO_LONG}: 'a'", ["path-too-long"]),
        (
            "WARNING: The requested image's platform (linux/s390x) does not match the host's\n"
            "exec /bin/sh: exec format error\n##[error]Process completed with exit code 255.",
            ["toolchain-missing", "unknown"],
        ),
        (NO_VERSION, ["dependency-missing", "download-failed"]),
        (f"WARNING: Retrying after connection broken by 'a'\n{NO_VERSION}", ["download-failed"]),
        (f'{MISMATCH}  status: [0;"No error"]', ["checksum-mismatch", "download-failed"]),
        (f'{MISMATCH}  status: [22;"HTTP response code said error"]', ["download-failed"]),
        ("Checksum was e3b0c44298fc1c149afb but wanted 1ccaabbf", ["download-failed"]),
    ],
)
def test_the_lines_around_put_the_likely_causes_in_order(explain, text, kinds):
    found = explain(text)
    assert [cause.kind.value for cause in (found, *found.alternatives)] == kinds


@pytest.mark.parametrize(
    ("status", "reason", "advice"),
    [
        ("400 Bad Request", "File already\n         exists.", "new version"),
        ("400 Bad Request", "It has an unsupported platform tag 'linux_x86_64'.", "auditwheel"),
        ("400 Bad Request", "File too large. Limit for project 'a' is 100 MB.", "higher limit"),
        ("403 Forbidden", "Invalid or non-existent authentication information.", "token"),
        ("400 Bad Request", "The description failed to render.", "twine check"),
    ],
)
def test_a_refused_upload_gets_the_remedy_for_its_reason(explain, status, reason, advice):
    found = explain(f"ERROR    HTTPError: {status} from https://example.org/\n         {reason}")
    assert found.continuation == " ".join(reason.split())
    assert advice in found.remedy


@pytest.mark.parametrize("line", [KILLED, EXHAUSTED, "ld: a.o: Too many open files"])
def test_remedies_name_the_governor_where_it_would_help(explain, line):
    assert "lce-build run" in explain(line).remedy


@pytest.mark.parametrize(
    ("line", "may_be"),
    [
        (KILLED, True),
        ("make: *** [a.dylib] Killed: 9", True),
        ("a.cc:1:2: internal compiler error: in tsubst_copy", False),
        ("error: no sources", False),
    ],
)
def test_which_builds_are_started_again_with_fewer_jobs(explain, line, may_be):
    assert explain(line).may_be_a_kill_for_memory is may_be


def test_commands_that_only_hold_a_clue_are_not_put_to_the_rules(explain, monkeypatch):
    monkeypatch.setattr("lce_build.explain.findings.report_at", pytest.fail)
    assert explain("/usr/bin/c++ -pthread -Wfatal-errors -Isrc/signal -c timeout.cc").line is None


def test_a_kill_is_not_called_proof(explain):
    assert "does not prove" in explain(KILLED).cause


@pytest.mark.parametrize(
    ("output", "retry"),
    [
        (f"{KILLED}\ncompilation terminated.\n", True),
        ("\x1b[1mg++: \x1b[31mfatal error: \x1b[m\x1b[KKilled signal terminated program as", True),
        ("virtual memory exhausted: Cannot allocate memory", True),
        ("LLVM ERROR: out of memory\nclang: error: clang frontend command failed", True),
        ("a.cc(9): fatal error C1060: compiler is out of heap space", True),
        (f"{{standard input}}:9: Error: unknown pseudo-op\n{KILLED}", True),
        (f"e.cc:1:2: error: #error {KILLED}\n    1 | #error {KILLED}\n      |  ^~~~~", False),
        ("a.cc(1): fatal error C1189: #error: out of memory", False),
        (f"{ERROR}\n{KILLED}", False),
        (f"a.cc:1:2: fatal error: z.h: No such file or directory\n{KILLED}", False),
        ("make: *** [a.dylib] Killed: 9", True),
        ("ld: final link failed: No space left on device", False),
        ("", False),
    ],
)
def test_which_jobs_are_retried(output, retry):
    assert ran_out_of_memory(output.encode()) is retry
