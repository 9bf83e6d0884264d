"""Holds a Linux wheel to the strictest of its manylinux or musllinux tags."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from auditwheel.architecture import Architecture
from auditwheel.error import AuditwheelError
from auditwheel.libc import Libc
from auditwheel.policy import Policy, WheelPolicies
from auditwheel.wheel_abi import analyze_wheel_abi
from elftools.common.exceptions import ELFError

from lce_build.verify.archive import platforms_of
from lce_build.verify.binaries import some
from lce_build.verify.binary import Binary, check_libraries
from lce_build.verify.elf import versioned_imports
from lce_build.verify.python_api import is_module
from lce_build.verify.report import Rejected, Warned
from lce_build.verify.tags import oldest_system

MUSL = "libc.so"
"""musl's own name for itself. auditwheel knows only Alpine's, and the loader takes both."""
_MUSL_POLICY = "musllinux_1_2"  # auditwheel judges by one version of musl, whatever the tag.
_GLIBC_NAME, _MUSL_NAME = re.compile(r"libc\.so\.6"), re.compile(r"libc\.so|libc\.musl-.*")
# It warns that this machine has no musl, and of the files that it skips. The verdict names those.
logging.getLogger("auditwheel").setLevel(logging.ERROR)


def allows(tag: str, library: str) -> bool:
    """Whether every system that meets `tag` has the library."""
    is_loader = re.match(r"(.*/)?ld(64|-linux|-musl)", library)
    is_musl = tag.startswith("musl") and library == MUSL
    return bool(is_loader) or is_musl or library in _policies(tag).get_policy_by_name(tag).whitelist


def check_binaries(binaries: Sequence[Binary], tag: str) -> str:
    """Checks that binaries outside a wheel need only what every system that meets `tag` has."""
    needs = check_libraries(binaries, lambda library: allows(tag, library))
    if problems := list(_symbols_too_new(binaries, _policies(tag).get_policy_by_name(tag))):
        raise Rejected("\n".join(problems))
    return f"{needs}, as {tag} allows"


def _policies(tag: str) -> WheelPolicies:
    architecture = next(each for each in Architecture if tag.endswith(f"_{each.value}"))
    if tag.startswith("musl"):
        return WheelPolicies(libc=Libc.MUSL, arch=architecture, musl_policy=_MUSL_POLICY)
    return WheelPolicies(libc=Libc.GLIBC, arch=architecture)


def _policy_for(tag: str, policies: WheelPolicies) -> Policy:
    """The nearest policy for a tag, since auditwheel has one only for some versions of glibc."""
    version = oldest_system([tag]) or (0, 0)
    known = [policy for policy in policies if (oldest_system([policy.name]) or (99, 0)) <= version]
    return min(known) if known else policies.get_policy_by_name(tag)


def check_policy(wheel: Path, binaries: Sequence[Binary]) -> str:
    families = ("manylinux", "musllinux")
    groups = [[tag for tag in platforms_of(wheel) if tag.startswith(family)] for family in families]
    if not any(groups):
        raise Warned("none applies. This tag promises only the machine that built the wheel")
    verdicts, warnings = [], list[str]()
    for tags in filter(None, groups):
        if skipped := _for_the_other_libc(binaries, tags[0]):
            warnings.append(f"Not judged: {some(skipped)} (linked to another C library)")
        policy = _check_tags(wheel, binaries, tags)
        verdicts.append(f"meets {policy}")
        if policy.startswith("musl") and min(tags) < policy:
            warnings.append("Whether it runs on an older musl cannot be checked")
    if warnings:
        raise Warned(". ".join([", and ".join(verdicts), *warnings]))
    return ", and ".join(verdicts)


def _for_the_other_libc(binaries: Sequence[Binary], tag: str) -> set[str]:
    """The binaries that are linked to the other C library, which auditwheel skips.

    A wheel may carry a helper for each C library, but no such module.
    """
    libc, pattern = ("glibc", _GLIBC_NAME) if tag.startswith("musl") else ("musl", _MUSL_NAME)
    found = [binary for binary in binaries if any(map(pattern.fullmatch, binary.libraries))]
    wrong = {binary.name for binary in found if is_module(binary) or len(found) == len(binaries)}
    if wrong:
        raise Rejected(f"its name promises {tag}, but {some(wrong)} is linked to {libc}")
    return {binary.name for binary in found}


def _check_tags(wheel: Path, binaries: Sequence[Binary], tags: list[str]) -> str:
    """Returns the name of the policy that the wheel meets."""
    try:
        policies = _policies(min(tags))
        architecture = policies.architecture
        audit = analyze_wheel_abi(
            policies.libc,
            architecture,
            wheel,
            frozenset([MUSL] if policies.libc is Libc.MUSL else []),
            disable_isa_ext_check=False,
            allow_graft=False,
        )
        if policies.libc is Libc.MUSL:
            promised = audit.policies.highest
        else:
            promised = max(_policy_for(tag, policies) for tag in tags)
    except (AuditwheelError, ELFError, LookupError, RuntimeError, ValueError) as error:
        raise Rejected(f"auditwheel cannot judge it: {error}") from None

    problems = list(_symbols_too_new(binaries, promised))
    external = audit.external_refs[promised.name]
    problems += [f"needs {library}, which the tag does not allow" for library in external.libs]
    for library, symbols in external.blacklist.items():
        problems.append(f"uses {', '.join(sorted(symbols))} of {library}, which the tag forbids")
    if audit.machine_policy == policies.linux:
        problems.append(f"requires more than the baseline {architecture.value} instructions")
    if problems or audit.overall_policy.priority < promised.priority:
        verdict = f"the tag promises {promised.name}; auditwheel allows {audit.overall_policy.name}"
        raise Rejected("\n".join([verdict, *problems]))
    return promised.name


def _symbols_too_new(binaries: Sequence[Binary], policy: Policy) -> Iterator[str]:
    """Describes each symbol that is too new, since auditwheel names only the versions."""
    for binary in binaries:
        for symbol, version in versioned_imports(binary):
            family, _, number = version.partition("_")
            allowed = policy.symbol_versions.get(family)
            if allowed is not None and number not in allowed:
                yield f"{binary.name} needs {symbol}@{version}, which is too new"
