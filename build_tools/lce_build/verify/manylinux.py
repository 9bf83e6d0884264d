"""Holds a Linux wheel to its manylinux tag. Only this module needs auditwheel."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from auditwheel.architecture import Architecture
from auditwheel.error import AuditwheelError
from auditwheel.libc import Libc
from auditwheel.policy import Policy, WheelPolicies
from auditwheel.wheel_abi import analyze_wheel_abi
from elftools.common.exceptions import ELFError

from lce_build.verify.archive import platforms_of
from lce_build.verify.binary import Binary
from lce_build.verify.elf import versioned_imports
from lce_build.verify.report import Rejected


def check_policy(wheel: Path, binaries: Sequence[Binary]) -> str:
    tags = [tag for tag in platforms_of(wheel) if tag.startswith("manylinux")]
    if not tags:
        return "none applies: this tag promises only the machine that built the wheel"
    architecture = next(each for each in Architecture if tags[0].endswith(f"_{each.value}"))
    try:
        policies = WheelPolicies(libc=Libc.GLIBC, arch=architecture)
        promised = min(policies.get_policy_by_name(tag) for tag in tags)
        audit = analyze_wheel_abi(
            Libc.GLIBC,
            architecture,
            wheel,
            frozenset(),
            disable_isa_ext_check=False,
            allow_graft=False,
        )
    except (AuditwheelError, ELFError, LookupError, ValueError) as error:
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
    return f"meets {promised.name}"


def _symbols_too_new(binaries: Sequence[Binary], policy: Policy) -> Iterator[str]:
    """auditwheel names only the versions, which leaves the caller hunting for the symbols."""
    for binary in binaries:
        for symbol, version in versioned_imports(binary):
            family, _, number = version.partition("_")
            allowed = policy.symbol_versions.get(family)
            if allowed is not None and number not in allowed:
                yield f"{binary.name} needs {symbol}@{version}, which is too new"
