"""Checks that binaries which pass C++ to each other share one C++ runtime.

Each copy of libc++ has its own type information and locales, which it tells apart by address. So an
exception from another copy is not caught by its type, and a stream from there crashes. GCC's and
MSVC's libraries compare names, so a project's own choice to copy those is not judged.
"""

import re
from collections.abc import Sequence
from itertools import permutations, product

from lce_build.toolchains.gcc import CXX_RUNTIME
from lce_build.verify.binary import Binary
from lce_build.verify.report import Rejected

# The name of a class that only libc++abi has, and that no code outside it refers to.
_INSIDE_LIBCXXABI = b"N10__cxxabiv116__shim_type_infoE\0"


def check_cxx_runtime(binaries: Sequence[Binary]) -> str:
    private = set(filter(_has_private_copy, binaries))
    users = private | {
        each for each in binaries if any("libc++" in name for name in each.libraries)
    }
    for caller, library in permutations(sorted(users, key=lambda each: each.name), 2):
        if {caller, library} & private and (symbol := _cxx_call(caller, library)):
            owners = " and ".join(each.file_name for each in (caller, library) if each in private)
            raise Rejected(
                f"{caller.name} uses C++ of {library.name} ({symbol}), but a private libc++ is "
                f"linked into {owners}. Exceptions, type information and streams cannot pass "
                "between them. Link both to one shared C++ library, or make them one binary."
            )
    _check_bundled_libstdcxx(binaries)
    return "no C++ passes between separate copies of its runtime"


def _check_bundled_libstdcxx(binaries: Sequence[Binary]) -> None:
    """Refuses C++ calls between users of the system's libstdc++ and of the one that we bundle."""
    stem = CXX_RUNTIME.removesuffix(".so")
    ours = [each for each in binaries if any(name.startswith(stem) for name in each.libraries)]
    others = [each for each in binaries if "libstdc++.so.6" in each.libraries]
    offered = {name for each in binaries for name in each.exports}
    for own in ours:
        if outside := [name for name in {*own.unbound} - offered if name.startswith("_Z")]:
            raise Rejected(
                f"{own.name} uses C++ from outside the wheel ({min(outside)}), which would not "
                "share its libstdc++. Link that code into the wheel, or build with cibuildwheel."
            )
    for own, other in product(ours, others):
        if symbol := _cxx_call(own, other) or _cxx_call(other, own):
            raise Rejected(
                f"{own.name} and {other.name} pass C++ to each other ({symbol}), but the second "
                "needs the system's libstdc++, whose locales and error categories are not the "
                "wheel's. Compile it in `before_all`, or name it in `libraries`."
            )


def _has_private_copy(binary: Binary) -> bool:
    """Tells whether it holds libc++abi, and does not offer that to others."""
    return "__cxa_throw" not in binary.exports and _INSIDE_LIBCXXABI in binary.path.read_bytes()


def _cxx_call(caller: Binary, library: Binary) -> str | None:
    """Returns a C++ symbol that `caller` takes from `library`, if there is one."""
    named = set(caller.unbound)
    if library.file_name.lower() in (name.rpartition("/")[2].lower() for name in caller.libraries):
        named |= {name.decode() for name in re.findall(rb"_Z\w+", caller.path.read_bytes())}
    offered = {name for name in library.exports if name.startswith("_Z")}
    return min((named & offered) - {*caller.exports}, default=None)
