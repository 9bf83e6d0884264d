"""Writes a project, for CMake and Bazel, in which a few neighbouring files need most memory."""

import random
from pathlib import Path

_LIGHT_FILES, _HEAVY_FILES = 24, 4
# GCC 12 takes about 700 MiB for a heavy file, and 150 MiB for a light one.
_LIGHT_VALUES, _HEAVY_VALUES = 900_000, 4_500_000


def write_project(folder: Path, seed: int) -> int:
    """Returns the number that its program, `app`, prints."""
    rng = random.Random(seed)
    folder.mkdir(parents=True)
    first_heavy = rng.randrange(_LIGHT_FILES)
    sizes = [_LIGHT_VALUES] * _LIGHT_FILES
    sizes[first_heavy:first_heavy] = [_HEAVY_VALUES] * _HEAVY_FILES
    sizes = [int(size * rng.uniform(0.95, 1.05)) for size in sizes]
    names = [f"part{index:02}" for index in range(len(sizes))]
    for name, size in zip(names, sizes, strict=True):
        array = f"static const char values[] = {{{'1,' * size}}};\n"
        (folder / f"{name}.cc").write_text(f"{array}long {name}() {{ return sizeof values; }}\n")
    declarations = "".join(f"long {name}();\n" for name in names)
    total = " + ".join(f"{name}()" for name in names)
    main = f'#include <cstdio>\n{declarations}int main() {{ std::printf("%ld", {total}); }}\n'
    (folder / "main.cc").write_text(main)

    files = [f"{name}.cc" for name in names]
    heavy = files[first_heavy : first_heavy + _HEAVY_FILES]
    light = [file for file in files if file not in heavy]
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.24)\nproject(lopsided CXX)\n"
        "if(HAND_TUNED)\n"
        "  set_property(GLOBAL PROPERTY JOB_POOLS singly=1)\n"
        f"  add_library(heavy OBJECT {' '.join(heavy)})\n"
        "  set_target_properties(heavy PROPERTIES JOB_POOL_COMPILE singly)\n"
        f"  add_library(light OBJECT {' '.join(light)})\n"
        "  add_executable(app main.cc $<TARGET_OBJECTS:heavy> $<TARGET_OBJECTS:light>)\n"
        "else()\n"
        f"  add_executable(app main.cc {' '.join(files)})\n"
        "endif()\n"
    )
    (folder / "MODULE.bazel").touch()
    (folder / "BUILD.bazel").write_text('cc_binary(name = "app", srcs = glob(["*.cc"]))\n')
    return sum(sizes)
