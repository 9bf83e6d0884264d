from pathlib import Path

import pytest

from lce_build.explain.explanation import Kind
from lce_build.explain.job_output import ran_out_of_memory

KILLED = "g++: fatal error: Killed signal terminated program cc1plus"
ERROR = "a.cc:1:2: error: expected ';'"
TRUNCATED = "a.o: file not recognized: file truncated"


def wordings():
    for row in Path(__file__).with_name("wordings.txt").read_text().splitlines():
        label, _, text = row.partition(" ")
        if label == "=":
            kind = Kind(text)
        elif label != "#":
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
    ],
)
def test_what_never_decides(explain, text):
    assert explain(text).line is None
    assert not ran_out_of_memory(text.encode())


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
        (f"{ERROR}\n{KILLED}", False),
        ("ld: final link failed: No space left on device", False),
        ("", False),
    ],
)
def test_which_jobs_are_retried(output, retry):
    assert ran_out_of_memory(output.encode()) is retry
