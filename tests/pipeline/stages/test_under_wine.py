"""The governor and stages on Windows: its builds of Python, CMake, Ninja and zig, under Wine."""

import json
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

from lce_build.config.tool_lock import lock_with_defaults
from lce_build.platforms.host import host_name
from lce_build.system.cache import cache_folder, fill_once
from lce_build.toolchains.provision import provision
from lce_build.toolchains.pypi import pip
from lce_build.verify.wine import windows_path, wine_session
from tests.pipeline.memory.projects import HUNGRY, ROOT, CMakeProject, wait_until, wait_until_ended

from .support import MSVC_STAND_IN, Stages

pytestmark = [pytest.mark.slow, pytest.mark.extended, pytest.mark.xdist_group("wine")]

WINDOWS = "windows-x86_64"
# `zig cc` needs file system calls that Wine 8 lacks, so these call its Clang and its linker
# directly, and do without a C library.
LISTS = """\
set(CMAKE_C_COMPILER_LAUNCHER "{launcher}")
set(CMAKE_C_LINK_EXECUTABLE
  "<CMAKE_C_COMPILER> lld-link <LINK_FLAGS> /out:<TARGET> <OBJECTS>")
set(CMAKE_EXE_LINKER_FLAGS "/nodefaultlib /entry:main /subsystem:console")
"""
ENDLESS = "#if __INCLUDE_LEVEL__ < 60\n#include __FILE__\n#include __FILE__\n#endif\n"
HEAVY = "take=400"
CL = ["clang", "--driver-mode=cl"]
DIALECTS = {
    "gnu": """
set(CMAKE_C_COMPILE_OBJECT
  "<CMAKE_C_COMPILER> clang -target x86_64-windows-msvc <FLAGS> -o <OBJECT> -c <SOURCE>")
""",
    "msvc": """
set(CMAKE_C_COMPILE_OBJECT
  "<CMAKE_C_COMPILER> clang --driver-mode=cl <FLAGS> /Fo<OBJECT> -c <SOURCE>")
set(CMAKE_C_DEPFILE_FORMAT msvc)
set(CMAKE_DEPFILE_FLAGS_C /showIncludes)
set(CMAKE_C_CL_SHOWINCLUDES_PREFIX "$ENV{VSLANG}")
set(CMAKE_CL_SHOWINCLUDES_PREFIX "$ENV{VSLANG}")
""",
}


@pytest.fixture(scope="module")
def tools(require):
    require(shutil.which("wine") and host_name() == "linux-x86_64", "Wine, on x86-64 Linux")
    lock = lock_with_defaults(ROOT)
    names = {"python": f"cp311-{WINDOWS}", "cmake": "cmake", "ninja": "ninja", "zig": "zig"}
    return {role: provision(lock.tool(name), WINDOWS).entry for role, name in names.items()}


@pytest.fixture(scope="module")
def packages(tools):
    """All that `lce-build cmake` and `run` need besides the standard library."""
    wanted = [f"{name}=={version(name)}" for name in ("psutil", "distlib")]

    def install(folder):
        outcome = pip("install", "--platform=win_amd64", f"--target={folder}", *wanted)
        assert outcome.succeeded, outcome.tail

    return fill_once(cache_folder("wheels") / "-".join([*wanted, WINDOWS]), install)


@pytest.fixture(scope="module")
def wine(tools):
    with wine_session(shutil.which("wine")) as session:
        yield session


def with_slashes(path):
    return windows_path(Path(path)).replace("\\", "/")


class WindowsProject(CMakeProject):
    def __init__(self, folder, wine, tools, packages):
        self._wine, self._tools = wine, tools
        super().__init__(folder, wine.variables)
        self.app = self.output / "app.exe"
        self.environment |= {
            "PYTHONPATH": f"{windows_path(ROOT / 'build_tools')};{windows_path(packages)}",
            "WINEPATH": ";".join(windows_path(tools[it].parent) for it in ("cmake", "ninja")),
            "ATTEMPTS": windows_path(folder / "attempts"),
            "LCE_BUILD_CACHE": windows_path(folder / "cache"),
            "PYTHONIOENCODING": "utf-8",
            "VSLANG": "Note: including file: ",
        }

    def write_lists(self, dialect="gnu", stand_in=(), is_plain=False):
        python = with_slashes(self._tools["python"])
        outer = [python, with_slashes(MSVC_STAND_IN), *stand_in] if stand_in else []
        launcher = ";".join([*outer, python, "-IS", with_slashes(HUNGRY[-1])])
        super().write_lists(
            before=LISTS.format(launcher="" if is_plain else launcher) + DIALECTS[dialect]
        )

    def command(self, *options, **settings):
        compiler = [
            f"-DCMAKE_C_COMPILER={with_slashes(self._tools['zig'])}",
            *("-DCMAKE_C_COMPILER_ID_RUN=1", "-DCMAKE_C_COMPILER_FORCED=1"),
            *("-DCMAKE_C_COMPILER_ID=Clang", "-DCMAKE_C_COMPILER_VERSION=22"),
            *("-DCMAKE_C_STANDARD_COMPUTED_DEFAULT=17", "-DCMAKE_C_EXTENSIONS_COMPUTED_DEFAULT=ON"),
        ]
        _, *words = super().command(*options, **settings, passing=compiler)
        words = [word.replace(str(self.folder), windows_path(self.folder)) for word in words]
        return self.python(*words)

    def python(self, *words):
        # Under Wine, Python does not start unless its streams are pipes.
        piped = ["bash", "-o", "pipefail", "-c", ': | "$@" 2>&1 | cat', "-"]
        return [*piped, self._wine.program, self._tools["python"], *words]

    def run_app(self):
        command = [self._wine.program, self.app]
        return subprocess.run(command, env=self.environment, check=False).returncode

    def processes(self):
        """Wine detaches each process from its parent, so they are known by their folder."""
        everyone = psutil.process_iter(["cwd"])
        return [it for it in everyone if (it.info["cwd"] or "").startswith(str(self.folder))]


@pytest.fixture
def project(tmp_path, wine, tools, packages):
    return WindowsProject(tmp_path / "Zoë files", wine, tools, packages)


def test_the_governor_keeps_to_its_budget_and_explains_an_error(project):
    project.add_rivals(HEAVY).build(memory="800MiB")
    assert list(project.repeated().values()) == [["requeued", "finished"]]

    (project.source / "b.c").write_text("//\nint b(void) { return nothing; }\n")
    assert "compile-error:" in project.build(memory="800MiB", expect=1)
    assert not list(project.output.rglob("b.c.obj"))


def test_run_finds_cl_on_the_path_and_serves_ninja_a_jobserver(project, tools):
    """This `cl.exe` is zig's Clang in MSVC's dialect."""
    python, programs = windows_path(tools["python"]), project.folder / "bin"
    compiler = [python, "-IS", windows_path(Path(HUNGRY[-1])), windows_path(tools["zig"])]
    script = f"import subprocess as s, sys; sys.exit(s.call({compiler!a} + {CL!a} + sys.argv[1:]))"
    project.add_rivals(HEAVY)
    (project.source / "make_cl.py").write_text(
        "from distlib.scripts import ScriptMaker\n"
        f"maker = ScriptMaker(None, {windows_path(programs)!a})\n"
        f"maker.script_template = {script!a}\nmaker.make('cl = a:b')\n"
    )
    (project.source / "build.ninja").write_text(
        "rule cl\n command = cl /c $in /Fo$out\nbuild a.obj: cl a.c\nbuild b.obj: cl b.c\n"
    )
    project.environment["WINEPATH"] += f";{windows_path(programs)}"
    options = {"cwd": project.source, "env": project.environment, "text": True}
    subprocess.run(project.python("make_cl.py"), check=True, **options)

    run = ["-m", "lce_build", "run", "--jobs=2", "--memory=900MiB", "--", "ninja"]
    with project.log.open("wb") as log:
        subprocess.run(project.python(*run), stdout=log, **options)
    output = project.log.read_text()
    assert "Jobserver mode detected" in output
    assert "finished 2 jobs" in output
    assert "with 1 repeated" in output
    assert sorted(path.name for path in project.source.glob("*.obj")) == ["a.obj", "b.obj"]


def test_stages(project):
    stages = Stages(project)
    project.environment["GITHUB_OUTPUT"] = windows_path(project.folder / "github-output")
    project.add(a="", slow="").write_lists(is_plain=True)
    quick = (project.source / "slow.c").read_text()
    (project.source / "slow.c").write_text(ENDLESS)
    assert "is out of time" in stages.run_out_of_time(lambda: len(stages.saved()) == 2, expect=75)
    assert stages.saved() == ["a.c", "main.c"]
    wait_until_ended(project.processes())

    stages.fresh_machine(elsewhere=True)
    (project.source / "slow.c").write_text(quick)
    stages.run("--time-limit=1h")
    assert sorted(project.endings()) == ["app.exe", "slow.c"]
    assert stages.told_actions() == ["finished=false", "finished=true"]


def test_msvcs_way_of_naming_outputs_and_headers(project):
    stages = Stages(project)
    project.add(a="", b="").write_lists("msvc", is_plain=True)
    (project.source / "hé.h").write_text("int one;\n")
    with (project.source / "a.c").open("a", encoding="utf-8") as file:
        file.write('#include "hé.h"\n')
    stages.run()
    stages.fresh_machine(elsewhere=True)
    assert "took 3 finished jobs" in stages.run()
    (project.source / "hé.h").write_text("int two;\n")
    stages.run()
    assert sorted(project.endings()) == ["a.c", "app.exe"]


def test_a_shared_server_outlives_a_requeued_job_but_not_the_build(project, tools):
    server = shutil.copy(tools["cmake"], project.folder / "mspdbsrv.exe")
    project.add_rivals(HEAVY)
    project.write_lists(stand_in=[with_slashes(server)])
    project.build(memory="900MiB")
    assert list(project.repeated().values()) == [["requeued", "finished"]]
    assert len(list(project.output.glob("*.server"))) == 3
    wait_until_ended(project.processes())


def test_nothing_can_leave_a_job_object(project):
    """Unlike Windows, Wine keeps a venv's child even in a job object that allows breakaway."""
    script = Path(__file__).with_name("windows_trees.py")
    command = project.python(windows_path(script), windows_path(project.folder))
    done = subprocess.run(command, env=project.environment, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout.decode()
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "breakaway from a command": "refused",
        "breakaway from the tool": "refused",
        "a venv's child": "ended",
        "a server after its client": "running",
        "a server after the stage": "ended",
    }


def test_nothing_outlives_the_governor(project):
    shell = project.add(a="hold=600").start()
    wait_until(lambda: "a.c" in project.compiled())
    everything = project.processes()
    assert {"ninja.exe", "python.exe"} <= {process.name() for process in everything}
    next(it for it in psutil.Process(shell.pid).children() if it.name() != "cat").kill()
    shell.wait(120)
    wait_until_ended(everything)
