"""Makes the static libraries that zig or GCC built link with any C compiler.

Each library gets the members of the C++ runtime that it needs. Those and all other C++ symbols get
a suffix, so they neither clash nor merge with the user's own C++ runtime or inline functions. The
unwinder stays the user's, since a program must have one unwinder.
"""

import hashlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lce_build.archives.objects import (
    ObjectFile,
    read_members,
    read_object,
    with_strong_definitions,
    with_strong_references,
)
from lce_build.platforms.table import Platform
from lce_build.system.console import say
from lce_build.system.errors import BuildError
from lce_build.system.process import Command, capture
from lce_build.toolchains.gcc import Gcc
from lce_build.toolchains.provision import Installed
from lce_build.toolchains.zig import cache_variables, runtime_of, zig_cache

# Mangled names, and what a compiler emits in each object for the linker to merge.
_CXX_SYMBOL = re.compile(rb"_?_Z|_+clang_call_terminate|DW\.ref\.|\.refptr\.|\.weak\.")
_NEEDS_CXX_RUNTIME = re.compile(rb"_?(_Z|__gxx_|__dynamic_cast|__cxa_(?!atexit|finalize))")
# libstdc++ refers to these weakly, so a fully static program would lack them, and call address 0.
_THREAD_FUNCTION = re.compile(rb"(__)?pthread_|sched_yield")
# A static library leaves these to its user's GCC, since a program must have only one of each.
_USERS_RUNTIMES = {
    "-lgomp": rb"GOMP_|omp_",
    "-latomic": rb"__atomic_",
    "-lgfortran": rb"_gfortran_",
    "-lquadmath": rb"quadmath_|strtoflt128",
}


@dataclass(frozen=True)
class _Member:
    name: str
    file: ObjectFile

    @cached_property
    def defined(self) -> set[bytes]:
        return {each.name for each in self.file.symbols if each.is_global and each.is_defined}

    @cached_property
    def undefined(self) -> set[bytes]:
        return {each.name for each in self.file.symbols if each.is_global and not each.is_defined}


def self_contained(
    libraries: Mapping[str, bytes], target: Platform, compiler: Installed | Gcc
) -> dict[str, bytes]:
    """Returns each library's new content. They may still call each other."""
    if not libraries:
        return {}
    if isinstance(compiler, Gcc):
        for name, library in libraries.items():
            _refuse_bytecode(name, library)
        libraries = {name: _machine_code(each, compiler) for name, each in libraries.items()}
    own = {name: _members(name, content) for name, content in libraries.items()}
    members = [member for each in own.values() for member in each]
    defined = _union(member.defined for member in members)
    private = {name for name in defined if _CXX_SYMBOL.match(name)}
    if private and private == defined:
        raise BuildError(
            f"{', '.join(libraries)} has only C++ functions, which no other compiler could call "
            'safely, since it brings its own C++ runtime. Give the library an extern "C" API.'
        )
    wanted = _union(member.undefined for member in members) - defined
    needs_cxx = any(map(_NEEDS_CXX_RUNTIME.match, wanted))
    if isinstance(compiler, Gcc):
        runtime = _gcc_runtime(compiler, needs_cxx)
    else:
        runtime = _zig_runtime(target, compiler, needs_cxx)
    if needs_cxx:
        say(f"{', '.join(libraries)}: the C++ runtime is included, and only the C API is offered")
    private |= _union(member.defined for member in runtime) - defined
    digest = hashlib.sha256(b"".join(libraries[name] for name in sorted(libraries))).hexdigest()
    suffix = f".lce{digest[:8]}".encode()
    return {
        name: _archive(
            name, [*each, *_needed(each, runtime, defined)], private, suffix, target, compiler
        )
        for name, each in own.items()
    }


def users_runtimes(libraries: Iterable[bytes]) -> list[str]:
    """Returns the flags for the libraries of the user's GCC that static libraries need."""
    members = [member for content in libraries for member in _members("a library", content)]
    wanted = _union(each.undefined for each in members) - _union(each.defined for each in members)
    return [
        flag
        for flag, start in _USERS_RUNTIMES.items()
        if any(re.match(start, name) for name in wanted)
    ]


def _union(sets: Iterable[set[bytes]]) -> set[bytes]:
    return set[bytes]().union(*sets)


def _members(library: str, content: bytes, pattern: str = "") -> list[_Member]:
    """Returns the members whose names begin with `pattern`."""
    try:
        chosen = (each for each in read_members(content) if re.match(pattern, each[0]))
        return [_Member(name, read_object(data)) for name, data in chosen]
    except ValueError as error:
        raise BuildError(f"cannot read {library} or one of its members: {error}.") from None


def _refuse_bytecode(name: str, library: bytes) -> None:
    if any(b"__gnu_lto_slim" in member.defined for member in _members(name, library)):
        raise BuildError(
            f"{name} holds only bytecode, which no other GCC can link. Remove -fno-fat-lto-objects."
        )


def _machine_code(library: bytes, gcc: Gcc) -> bytes:
    """Returns a static library without debug information, or the bytecode of LTO."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "library.a")
        file.write_bytes(library)
        sections = ["--remove-section=.gnu.lto_*", "--remove-section=.gnu.debuglto_*"]
        gcc.run("objcopy", "--enable-deterministic-archives", "--strip-debug", *sections, file)
        return file.read_bytes()


def _gcc_runtime(gcc: Gcc, needs_cxx: bool) -> list[_Member]:
    """Returns the members that users lack. An older GCC lacks even some of libgcc's."""
    names = ["libstdc++.a", "libgcc.a"] if needs_cxx else ["libgcc.a"]
    libraries = {name: _machine_code(gcc.library(name).read_bytes(), gcc) for name in names}
    return [member for name, content in libraries.items() for member in _members(name, content)]


def _zig_runtime(target: Platform, zig: Installed, needs_cxx: bool) -> list[_Member]:
    """Returns the members that users lack, which only a link makes zig compile and name."""
    wanted = {"c++": "", "c++abi": ""} if needs_cxx else {}
    if target.system == "windows":  # Up to MinGW-w64 12, these exist only inline, in headers.
        wanted["mingw32"] = r"ucrt_\w*(printf|scanf)"
    if not wanted:
        return []
    runtime, driver = runtime_of(target.name), "c++" if needs_cxx else "cc"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "empty.c").write_text("int main(void) { return 0; }\n")
        outcome = capture(
            [
                zig.entry,
                driver,
                "-target",
                runtime.triple,
                *runtime.flags,
                "empty.c",
                "-o",
                "empty",
            ],
            cwd=Path(scratch),
            env={
                **os.environ,
                **cache_variables(zig),
                "ZIG_LOCAL_CACHE_DIR": scratch,
                "ZIG_VERBOSE_LINK": "1",
            },
        )
    members = []
    for library, pattern in wanted.items():
        path = rf"\bo[/\\]\w+[/\\](lib)?{re.escape(library)}\.(a|lib)\b"
        if not outcome.succeeded or not (found := re.search(path, outcome.stderr + outcome.stdout)):
            raise BuildError(f"zig does not link lib{library} for {target.name}:{outcome.tail}")
        members += _members(library, (zig_cache(zig) / found[0]).read_bytes(), pattern)
    return sorted(members, key=lambda member: (member.name, sorted(member.defined)))


def _needed(
    members: Sequence[_Member], runtime: Sequence[_Member], provided: set[bytes]
) -> list[_Member]:
    """Returns the members of `runtime` that a linker would take."""
    providers = {name: member for member in reversed(runtime) for name in member.defined}
    taken, provided = list(members), set(provided)
    for member in taken:  # It grows meanwhile.
        for name in sorted(member.undefined):
            if name in providers and name not in provided:
                taken.append(providers[name])
                provided |= providers[name].defined
    return taken[len(members) :]


def _new_names(
    member: _Member, private: set[bytes], suffix: bytes, own_suffix: bytes
) -> dict[bytes, bytes]:
    names = {}
    for symbol in member.file.symbols:
        if symbol.is_global:
            if symbol.name in private:
                names[symbol.name] = symbol.name + suffix
        elif member.file.platform.startswith("windows-"):
            # Of two static functions with one name, GNU ld would keep one's unwind information.
            if not symbol.name.startswith((b".", b"@")):
                names[symbol.name] = symbol.name + own_suffix
        elif _CXX_SYMBOL.match(symbol.name):  # ELF names some COMDAT groups by a local symbol.
            names[symbol.name] = symbol.name + suffix
    return names


def _archive(
    library: str,
    members: Sequence[_Member],
    private: set[bytes],
    suffix: bytes,
    target: Platform,
    compiler: Installed | Gcc,
) -> bytes:
    definers = Counter(name for member in members for name in member.defined)
    with tempfile.TemporaryDirectory() as scratch:
        folder, listing = Path(scratch), []
        for number, member in enumerate(members):
            own = hashlib.sha256(suffix + f"{library} {number}".encode()).hexdigest()[:8]
            names = _new_names(member, private, suffix, f".lce{own}".encode())
            listing.append(re.sub(r"[^\w.-]", "_", f"{number}-{member.name}", flags=re.ASCII))
            try:
                content = member.file.renamed(names)
            except ValueError as error:
                raise BuildError(f"cannot rewrite {member.name} of {library}: {error}.") from None
            if target.system == "windows":
                sole = {names[name] for name in member.defined & private if definers[name] == 1}
                content = with_strong_definitions(content, sole)
            elif isinstance(compiler, Gcc):
                threads = set(filter(_THREAD_FUNCTION.match, member.undefined))
                content = with_strong_references(content, threads)
            (folder / listing[-1]).write_bytes(content)
        (folder / "listing").write_text("\n".join(listing))
        kind = "darwin" if target.system == "macos" else "gnu"
        ar: Command = (
            [compiler.program("ar")]
            if isinstance(compiler, Gcc)
            else [compiler.entry, "ar", f"--format={kind}"]
        )
        outcome = capture([*ar, "qcsD", "library", "@listing"], cwd=folder)
        if not outcome.succeeded:
            raise BuildError(f"ar {outcome.ending} on {library}:{outcome.tail}")
        return (folder / "library").read_bytes()
