"""Programs and library archives of small CMake projects, and faults planted in them."""

import os
import shutil
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from lce_build.archives.library import pack_library
from lce_build.archives.objects import read_members, read_object
from lce_build.archives.tar import Member, compress, pack_tar
from lce_build.build.drivers.cmake_pinned import build_program, install_project, installed_targets
from lce_build.build.options import BuildOptions
from lce_build.checkpoint.stage import staged
from lce_build.config.plan import Compiler
from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS
from lce_build.system.errors import BuildError, UsageError
from lce_build.toolchains.provision import provision
from lce_build.verify.elf import read as read_elf
from lce_build.verify.library import verify_library
from lce_build.verify.machines import Invocation, machine_for
from lce_build.verify.report import Method

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
C, CXX = HERE / "c_library", HERE / "cxx_library"
LOCK = read_lock(SHIPPED)
LINUX = PLATFORMS["linux-x86_64"]
TOP = "root-1.2.3-linux-x86_64"


@pytest.fixture(scope="module", autouse=True)
def builder(require):
    require(host_name() == LINUX.name and shutil.which("g++"), "x86-64 Linux with GCC")


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of(project, folder, more="", swap=("", "")):
    """Copies a project, appends `more` to its CMakeLists.txt, and swaps one text for another."""
    source = shutil.copytree(project, folder / "sóurce")
    text = (source / "CMakeLists.txt").read_text() + more
    (source / "CMakeLists.txt").write_text(text.replace(*swap))
    return source


def install(source, folder, target=LINUX, compiler=Compiler.GCC):
    options = BuildOptions(history=folder / "history.json")
    return install_project(source, folder / "bu ild", target, LOCK, options, compiler=compiler)


def archive_of(source, folder, target=LINUX, compiler=Compiler.GCC):
    file = folder / f"root-1.2.3-{target.name}{'.zip' if target.system == 'windows' else '.tar.gz'}"
    (folder / "COPYING").write_text("Take it.\n")
    prefix = install(source, folder, target, compiler)
    pack_library(prefix, target, file, [folder / "COPYING"], LOCK, compiler)
    return file


def unpacked(file, folder):
    folder.mkdir()
    output("tar", "-xf", file, "-C", folder)
    (top,) = folder.iterdir()
    return top


def verify(file, target=LINUX, root=C, example="example.c", arguments=("27",)):
    return verify_library(file, target, root, example, arguments, LOCK)


def details(report):
    assert report.passed, report.as_text()
    return {check.name: check.detail for check in report.checks}


def failures(report):
    return {check.name: check.detail for check in report.checks if check.passed is False}


@pytest.fixture(scope="module")
def c_archive(builder, tmp_path_factory):
    return archive_of(C, tmp_path_factory.mktemp("c"))


@pytest.fixture(scope="module")
def cxx_archive(builder, tmp_path_factory):
    return archive_of(CXX, tmp_path_factory.mktemp("cxx"))


@pytest.mark.extended
def test_program_is_static_and_alike_at_any_path_with_or_without_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_STATSLOG", str(tmp_path / "log"))
    monkeypatch.setenv("CFLAGS", "-Dcbrt=sqrt")

    def program(name, header=None, **options):
        source = copy_of(C, tmp_path / name, swap=("root root.c", "root SHARED root.c"))
        if header:
            (source / "first").mkdir()
            (source / "first/word.h").write_text(header)
        (tmp_path / "log").write_text("")
        options = BuildOptions(history=tmp_path / "history.json", **options)
        return build_program(source, tmp_path / name / "b", "example", LINUX, LOCK, options)

    first = program("one")
    assert output(first, "27") == "3 second source/root.c\n"
    assert read_elf("example", first).libraries == ()
    assert b".symtab" not in first.read_bytes()
    assert program("Zoë's other").read_bytes() == first.read_bytes()
    assert (tmp_path / "log").read_text().count("preprocessed_cache_hit") == 2
    assert program("staged", checkpoint=tmp_path / "saved").read_bytes() == first.read_bytes()
    assert not (tmp_path / "log").read_text()
    assert output(program("hidden", '#define WORD "first"'), "8") == "2 first source/root.c\n"


@pytest.mark.extended
def test_a_stage_restores_the_program_at_another_path(tmp_path, capfd):
    options = BuildOptions(history=tmp_path / "history.json", checkpoint=tmp_path / "saved")
    made = []
    for folder in (tmp_path / "one", tmp_path / "other"):
        source = copy_of(C, folder)
        capfd.readouterr()
        with staged(options.checkpoint, None, "root"):
            made.append(build_program(source, folder / "b", "example", LINUX, LOCK, options))
    assert "took 2 finished jobs from the checkpoint" in capfd.readouterr().err
    assert made[0].read_bytes() == made[1].read_bytes()


@pytest.mark.extended
def test_defines_reach_the_project(tmp_path):
    source = copy_of(C, tmp_path, more='if(NOT QUIET)\nmessage(FATAL_ERROR "loud")\nendif()\n')
    options, defines = BuildOptions(history=tmp_path / "history.json"), {"QUIET": "ON"}
    assert build_program(source, tmp_path / "a", "example", LINUX, LOCK, options, defines).is_file()
    prefix = install_project(source, tmp_path / "b", LINUX, LOCK, options, defines)
    assert (prefix / "lib/libroot.a").is_file()


def test_targets_are_listed(tmp_path):
    assert installed_targets(C, tmp_path / "a", LOCK) == (["example"], ["root"])
    more = "add_executable(tool example.c)\ninstall(TARGETS tool)\nadd_library(inner root.c)\n"
    source = copy_of(C, tmp_path, more=more)
    assert installed_targets(source, tmp_path / "b", LOCK) == (["tool"], ["root"])


def test_archive_holds_both_libraries_and_the_licences(c_archive):
    with tarfile.open(c_archive) as tar:
        files = {each.name: each.linkname for each in tar if not each.isdir()}
    assert {name.removeprefix(f"{TOP}/"): link for name, link in files.items()} == {
        "include/root/root.h": "",
        "lib/libroot.a": "",
        "lib/libroot.so": "libroot.so.1",
        "lib/libroot.so.1": "libroot.so.1.2.3",
        "lib/libroot.so.1.2.3": "",
        "lib/pkgconfig/root.pc": "",
        "share/licenses/COPYING": "",
        "share/licenses/toolchain/gcc.txt": "",
    }


def test_pkg_config_finds_a_moved_archive(c_archive, tmp_path, require):
    require(shutil.which("pkgconf"), "pkgconf")
    prefix = unpacked(c_archive, tmp_path / "moved")
    variables = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = output("pkgconf", "--static", "--cflags", "--libs", "root", env=variables).split()
    example = shutil.copy(C / "example.c", tmp_path)
    output("gcc", "-static", example, *flags, "-o", tmp_path / "example")
    assert output(tmp_path / "example", "27").startswith("3 ")


def test_example_runs_with_each_library(c_archive):
    report = verify(c_archive)
    found = details(report)
    assert found["run shared"] == found["run static"] == "3 second source/root.c"
    assert "gcc" in found["link static"]
    assert report.method is Method.NATIVE
    assert failures(verify(c_archive, arguments=())).keys() == {"run shared", "run static"}


@pytest.mark.extended
@pytest.mark.parametrize(("compiler", "name"), [("gcc", "the pinned GCC"), ("clang", "zig cc")])
def test_a_pinned_compiler_stands_in_for_a_missing_gcc(monkeypatch, tmp_path, compiler, name):
    file = archive_of(CXX, tmp_path, compiler=Compiler(compiler))
    monkeypatch.setenv("PATH", str(tmp_path))
    found = details(verify_library(file, LINUX, CXX, "example.c", (), LOCK, Compiler(compiler)))
    assert f"{name} without its C++ runtime" in found["link static"]
    assert found["run shared"] == found["run static"] == "12 -1 -2"


def test_another_host_uses_only_its_own_compiler(c_archive, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("lce_build.verify.library_compiler.host_name", lambda: "linux-aarch64")
    report = verify(c_archive)
    assert [each.name for each in report.checks if each.passed is None] == [
        "link shared",
        "link static",
    ]
    assert report.method is Method.INSPECTED


@pytest.mark.extended
def test_cxx_archive_is_alike_at_any_path(cxx_archive, tmp_path):
    assert archive_of(copy_of(CXX, tmp_path), tmp_path).read_bytes() == cxx_archive.read_bytes()


def check_cxx_users(file, notice, compiler, launcher, folder):
    prefix = unpacked(file, folder / "unpacked")
    assert (prefix / "share/licenses/toolchain" / notice).is_file()
    static = prefix / "lib/libparse.a"
    shared = [prefix / "lib/libparse.so", f"-Wl,-rpath,{prefix}/lib"]
    for linking in ([static], [static, "-static"], shared):
        output(compiler, CXX / "user.cc", *linking, "-o", folder / "user")
        assert output(*launcher, folder / "user") == "stoi -1 -2 1 2\n"


@pytest.mark.extended
def test_cxx_library_lives_beside_libstdcxx(cxx_archive, tmp_path):
    check_cxx_users(cxx_archive, "gcc.txt", "g++", [], tmp_path)
    found = details(verify(cxx_archive, root=CXX))
    assert found["run shared"] == found["run static"] == "12 -1 -2"
    assert "all of lib/libparse.a" in details(verify(cxx_archive, example=None))["link static"]


@pytest.mark.extended
def test_cxx_library_lives_beside_libstdcxx_on_a_raspberry_pi(tmp_path, require):
    compiler, target = "arm-linux-gnueabihf-g++", PLATFORMS["linux-armv7"]
    require(shutil.which(compiler) and shutil.which("qemu-arm"), f"{compiler} and qemu-user")
    file = archive_of(CXX, tmp_path, target)
    check_cxx_users(
        file, "libcxxabi.txt", compiler, ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"], tmp_path
    )
    report = verify(file, target, CXX)
    assert (details(report)["run static"], report.method) == ("12 -1 -2", Method.EMULATED)


@pytest.mark.extended
def test_cxx_library_for_windows_links_with_mingw(tmp_path, require):
    compiler, target = "x86_64-w64-mingw32-gcc", PLATFORMS["windows-x86_64"]
    require(shutil.which(compiler) and shutil.which("wine"), f"{compiler} and Wine")
    file = archive_of(CXX, tmp_path, target)
    found = details(verify(file, target, CXX))
    assert found["run shared"] == found["run static"] == "12 -1 -2"

    # Debian's links the old C library, unless it is told otherwise.
    (tmp_path / "specs").write_text(output(compiler, "-dumpspecs").replace("-lmsvcrt", "-lucrt"))
    shutil.unpack_archive(file, tmp_path)
    inputs = [CXX / "example.c", tmp_path / file.stem / "lib/libparse.a"]
    output(compiler, "-specs=specs", "-D_UCRT", *inputs, "-o", "user.exe", cwd=tmp_path)
    with machine_for(target.name) as wine:
        outcome = wine.run(Invocation((str(tmp_path / "user.exe"),), tmp_path, 300))
    assert outcome.stdout == "12 -1 -2\n"


@pytest.mark.extended
def test_cxx_library_for_macos_links_and_shares_no_cxx_symbol(tmp_path):
    target = PLATFORMS["macos-arm64"]
    file = archive_of(CXX, tmp_path, target)
    report = verify(file, target, CXX)
    assert "nothing runs" in details(report)["run static"]
    assert report.method is Method.INSPECTED
    library = (unpacked(file, tmp_path / "unpacked") / "lib/libparse.a").read_bytes()
    symbols = [each for _, data in read_members(library) for each in read_object(data).symbols]
    public = {each.name for each in symbols if each.is_global and each.is_defined}
    assert {name for name in public if b".lce" not in name} == {
        b"_parse",
        b"_parse_call",
        b"_parse_owner",
    }


@pytest.mark.extended
def test_library_without_a_c_api_is_refused(tmp_path):
    source = copy_of(CXX, tmp_path)
    (source / "parse.h").write_text("")
    with pytest.raises(BuildError, match="only C\\+\\+ functions"):
        archive_of(source, tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"swap": ("=${CMAKE_INSTALL_PREFIX}", "=${PROJECT_BINARY_DIR}")}, "root.pc names /"),
        ({"more": "install(FILES root.h DESTINATION /etc)"}, "/etc/root.h, outside its prefix"),
        ({"swap": ("install(", "message(")}, "installs nothing"),
    ],
)
def test_unusable_installation_is_refused(tmp_path, changes, message):
    with pytest.raises((BuildError, UsageError), match=message):
        install(copy_of(C, tmp_path, **changes), tmp_path)


def compiled(folder, text, *command):
    (folder / "planted.c").write_text(text)
    output(*command, "planted.c", "-o", "planted", cwd=folder)
    return (folder / "planted").read_bytes()


def archived(folder, text, *command):
    compiled(folder, text, *command, "-c")
    output("ar", "rc", "planted.a", "planted", cwd=folder)
    return (folder / "planted.a").read_bytes()


SO, STATIC, PC = "lib/libroot.so.1.2.3", "lib/libroot.a", "lib/pkgconfig/root.pc"
SHARED = ("gcc", "-shared", "-fPIC")
NEW_GLIBC = "#include <sys/random.h>\nlong f(char* to) { return getrandom(to, 1, 0); }"
UNDEFINED = "void missing(void);\nvoid f(void) { missing(); }"


def for_arm(folder):
    zig = provision(LOCK.tool("zig")).entry
    return archived(folder, "int f;", zig, "clang", "-target", "aarch64-linux-gnu")


FAULTS = {
    "foreign member": (STATIC, for_arm, "architecture", "linux-aarch64"),
    "thin": (STATIC, lambda _: b"!<thin>\n", "architecture", "cannot read lib/libroot.a"),
    "new glibc": (SO, lambda at: compiled(at, NEW_GLIBC, *SHARED), "libraries", "getrandom@"),
    "rpath": (
        SO,
        lambda at: compiled(at, "int f;", *SHARED, "-Wl,-rpath,/opt/here"),
        "search paths",
        "/opt/here",
    ),
    "runtime": (SO, lambda at: compiled(at, "int __cxa_throw;", *SHARED), "exports", "__cxa_throw"),
    "source path": ("include/x.h", lambda _: f'"{C}/x"'.encode(), "build paths", "include/x.h"),
    "prefix": (PC, lambda _: b"Libs: -L/lce-build-prefix/lib", "build paths", "root.pc names"),
    "undefined": (STATIC, lambda at: archived(at, UNDEFINED, "gcc"), "link static", "missing"),
    "escape": ("../outside", lambda _: b"x", "archive", "unpacked outside"),
}


def changed(archive, planted, folder):
    with tarfile.open(archive) as tar:
        members = {
            each.name: Member(each.name, tar.extractfile(each).read(), link=each.linkname)
            for each in tar
            if not each.isdir()
        }
    members[f"{TOP}/{planted.name}"] = replace(planted, name=f"{TOP}/{planted.name}")
    (folder / archive.name).write_bytes(compress(pack_tar(members.values())))
    return folder / archive.name


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_found(c_archive, tmp_path, fault):
    name, content, check, message = FAULTS[fault]
    file = changed(c_archive, Member(name, content(tmp_path)), tmp_path)
    found = failures(verify(file, example=None))
    assert found.keys() == {check}
    assert message in found[check]


def test_link_out_of_the_archive_is_found(c_archive, tmp_path):
    file = changed(c_archive, Member("include/x.h", link=str(C / "root.h")), tmp_path)
    assert "not in the archive" in failures(verify(file))["archive"]


def test_nothing_is_unpacked_through_a_link(tmp_path):
    with tarfile.open(tmp_path / f"{TOP}.tar.gz", "w:gz") as tar:
        link = tarfile.TarInfo(f"{TOP}/lib")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        for entry in (link, tarfile.TarInfo(f"{TOP}/lib/x")):
            tar.addfile(entry)
    assert "through a link" in failures(verify(tmp_path / f"{TOP}.tar.gz"))["archive"]
    assert not (tmp_path / "x").exists()


def test_wrong_pc_file_is_found(c_archive, tmp_path):
    file = changed(c_archive, Member(PC, b"Libs: -L${pcfiledir} -lroot\n"), tmp_path)
    assert failures(verify(file)).keys() == {"link shared", "link static"}


def test_truncated_archive_is_found(c_archive, tmp_path):
    (tmp_path / c_archive.name).write_bytes(c_archive.read_bytes()[:2000])
    assert "truncated" in failures(verify(tmp_path / c_archive.name))["archive"]
