"""The table of MSVC's options. Each row has an example here."""

import re

import pytest

from lce_build.wheels.compilers import msvc

FOR_THE_COMPILER = {
    "/c": "-c",
    "/DNAME": "-DNAME",
    r'/DPATH="a\b"': r'-DPATH="a\b"',
    "/DNAME#2": "-DNAME=2",
    "/UNAME": "-UNAME",
    r"/Isrc\include": "-Isrc/include",
    "/external:Ivendor": "-isystemvendor",
    "/FIconfig.h": "-includeconfig.h",
    "/TC": "-xc",
    "/TP": "-xc++",
    "/clang:-mbmi": "-mbmi",
    "/std:c11": "-std=gnu11",
    "-std:c++17": "-std=gnu++17",
    "/std:c++latest": "-std=gnu++23",
    "/Ox": "-O2",
    "/O1": "-Os",
    "/Od": "-O0",
    "/J": "-funsigned-char",
    "/Zp": "-fpack-struct=1",
    "/Zp4": "-fpack-struct=4",
    "/volatile:iso": "-fno-ms-volatile",
    "/fp:strict": "-frounding-math -ffp-exception-behavior=strict",
    "/fp:contract": "-ffp-contract=on",
    "/arch:SSE4.2": "-msse4.2",
    "/arch:AVX": "-mavx",
    "-arch:AVX2": "-march=x86-64-v3",
    "/arch:AVX512": "-march=x86-64-v4",
    "-openmp": "-fopenmp -Xclang --dependent-lib=libomp",
    **dict.fromkeys(["/fp:fast", "/GR-", "/MT", "/EHsc", "/Zc:__cplusplus", "/bigobj"], ""),
    **dict.fromkeys(["/W4", "/we4013", "/permissive-", "/GL", "/Ot", "/Zi", "/guard:cf"], ""),
}
FOR_THE_LINKER = {
    r"/LIBPATH:build\lib": "-Lbuild/lib",
    "/DEF:x.def": "-Xlink=-def:x.def",
    "/IMPLIB:x.lib": "--out-implib=x.lib",
    "/WHOLEARCHIVE:plugins.lib": "--whole-archive plugins.lib --no-whole-archive",
    "/wholearchive:plugins": "--whole-archive plugins.lib --no-whole-archive",
    "/DEFAULTLIB:ws2_32": "ws2_32.lib",
    "/EXPORT:table,DATA": "-Xlink=-EXPORT:table,DATA",
    "-INCLUDE:plugin": "-Xlink=-INCLUDE:plugin",
    "/DELAYLOAD:x.dll": "-Xlink=-DELAYLOAD:x.dll",
    "/DYNAMICBASE": "-Xlink=-DYNAMICBASE",
    **dict.fromkeys(["/nodefaultlib:libucrt.lib", "/DLL", "/IGNORE:4197", "/LTCG"], ""),
    **dict.fromkeys(["/INCREMENTAL:NO", "/DEBUG", "/MANIFEST:EMBED,ID=2"], ""),
}
REFUSED = [
    *("/clr", "/EHa", "/MDd", "/Gv", "/Zc:wchar_t-", "/source-charset:.932", "/arch:IA32"),
    *("/WHOLEARCHIVE", "/NODEFAULTLIB", "/NODEFAULTLIB:mine.lib", "/MACHINE:X86", "/DRIVER:WDM"),
    *("/MANIFESTINPUT:app.manifest", "/ILK:x.ilk", "-fp:except"),
]


@pytest.mark.parametrize(("option", "words"), FOR_THE_COMPILER.items())
def test_an_option_of_the_compiler(option, words):
    assert msvc.is_option(option)
    assert msvc.for_compiler(option) == words.split()


@pytest.mark.parametrize(("option", "words"), FOR_THE_LINKER.items())
def test_an_option_of_the_linker(option, words):
    assert msvc.is_option(option)
    assert msvc.for_compiler(option) == ["-Xlinker", option]
    assert msvc.for_linker(option) == words.split()


@pytest.mark.parametrize("option", REFUSED)
def test_any_other_is_refused_by_name(option):
    assert msvc.is_option(option)
    with pytest.raises(SystemExit, match=re.escape(f"has the option {option}.")):
        msvc.for_compiler(option)


@pytest.mark.parametrize(
    ("rows", "examples"),
    [(msvc.COMPILER_OPTIONS, FOR_THE_COMPILER), (msvc.LINKER_OPTIONS, FOR_THE_LINKER)],
)
def test_each_row_has_an_example_and_either_words_or_a_reason(rows, examples):
    for row in rows:
        assert any(re.fullmatch(row.pattern, option[1:], re.IGNORECASE) for option in examples), row
        assert bool(row.words) != bool(row.why), row


def test_paths_and_the_options_of_clang_are_left_alone(tmp_path):
    words = [f"{tmp_path}/new.o", "-O2", "-DURL=a:b", "-l:libx.a", "-Wl,/DEF:x.def", "-MD"]
    assert not any(map(msvc.is_option, words))
