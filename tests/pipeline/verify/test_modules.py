"""Tells extension modules from the plain libraries that are named like them."""

import pytest

from lce_build.verify.extension_modules import ExtensionModules
from tests.pipeline.verify.test_any_wheel import pack, verdicts

pytestmark = pytest.mark.slow

LINUX = ("cp311-cp311-linux_x86_64", "x86_64-linux-gnu", "part.abi3.so")
WINDOWS = ("cp311-cp311-win_amd64", "x86_64-windows-gnu", "part.pyd")
API = "EXPORT int add(int a, int b) { return a + b; }\n"
DUMMY = "EXPORT void *PyInit_part(void) { return 0; }\n"
CREATE = "void *PyModule_Create2(void *, int);\n"
HEAD = """\
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
int DllMainCRTStartup(void) { return 1; }
#else
#define EXPORT __attribute__((visibility("default")))
#endif
"""


@pytest.fixture
def checks_of(stand_ins, tmp_path, monkeypatch):
    monkeypatch.setattr(ExtensionModules, "import_on_the_oldest", lambda *_: "left out, for time")

    def check(source, system=LINUX, package=""):
        tag, triple, name = system
        library = stand_ins.compile_text(HEAD + source, name, triple)
        files = {f"thing/{name}": library, "thing/__init__.py": package.encode()}
        return verdicts(pack(tmp_path, tag, files))

    return check


@pytest.mark.parametrize("source", [API, API + DUMMY])
def test_a_plain_library_is_loaded(checks_of, source):
    assert checks_of(source)["import"] == (True, "thing.part (a plain library)")


@pytest.mark.extended
def test_a_pyd_file_may_be_a_plain_library(checks_of, require_emulator):
    require_emulator("windows-x86_64")
    passed, detail = checks_of(API + DUMMY, WINDOWS)["import"]
    assert passed and "a plain library" in detail


@pytest.mark.parametrize(
    ("source", "package", "check", "message"),
    [
        (DUMMY, "", "import", "failed without raising"),
        (API, "from . import part", "import", "does not define module export function"),
        ("int lost(void); EXPORT int f(void) { return lost(); }", "", "import", "symbol: lost"),
        (API + DUMMY.replace("part", "other"), "", "Python tags", "PyInit_part, only PyInit_other"),
        (
            CREATE + "EXPORT void *initpart(void) { return PyModule_Create2(0, 3); }",
            "",
            "Python tags",
            "does not export PyInit_part",
        ),
    ],
    ids=["only a dummy", "imported", "undefined symbol", "misnamed", "no init"],
)
def test_a_broken_module_is_no_plain_library(checks_of, source, package, check, message):
    passed, detail = checks_of(source, package=package)[check]
    assert passed is False and message in detail
