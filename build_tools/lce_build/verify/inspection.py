"""The checks on any project's wheel that run none of its code."""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from packaging.utils import InvalidWheelFilename

from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.verify import archive, binaries, macho, pe, python_api
from lce_build.verify.binary import Binary, check_libraries
from lce_build.verify.checklist import NO_TARGET, Checklist, Checks
from lce_build.verify.cxx_runtime import check_cxx_runtime
from lce_build.verify.report import NotRun, Rejected, Warned
from lce_build.verify.tags import platform_of, platforms_in, promised_macos

# What each system would load or run. A binary by any other name is taken for data.
_LOADED = {
    "linux": r".*\.so(\.\d+)*|.*\.data/scripts/[^.]+",
    "macos": r".*\.(so|dylib)|.*\.data/scripts/[^.]+",
    "windows": r"(?i).*\.(pyd|dll)",
}
_CPU_IN_NAME = re.compile(r"(?<![a-z\d])(x86_64|amd64|x64|x86|i[36]86|arm64|aarch64)(?![a-z\d])")
_GLIBC = "libc.so.6"
_LIBRARY = re.compile(r"(?i)\.(so(\.\d+)*|dylib|dll|pyd)$")
_MODULE = re.compile(r"\.(cpython-3[\w-]+\.so|abi3\.so|cp3[\w-]+\.pyd)$")


@dataclass(frozen=True)
class Inspection:
    file: Path
    scratch: Path
    is_our_build: bool = False
    """Whether lce-build has just built it, so that the machine it was built on is known."""

    @staticmethod
    def target_of(file: Path) -> str:
        try:
            tags = archive.platforms_of(file)
        except InvalidWheelFilename:
            return NO_TARGET  # A check will say why.
        rows = (row for row in PLATFORMS.values() if re.fullmatch(row.tags, tags[-1]))
        return next((row.name for row in (*rows, *platforms_in(tags))), tags[0])

    @cached_property
    def tags(self) -> list[str]:
        return archive.platforms_of(self.file)

    @property
    def is_pure(self) -> bool:
        return "any" in self.tags

    @cached_property
    def platforms(self) -> list[Platform]:
        """The platforms of its tags, as far as lce-build knows them."""
        return platforms_in(self.tags)

    @cached_property
    def _all_binaries(self) -> list[Binary]:
        return binaries.unpack_binaries(self.file, self.scratch)

    @cached_property
    def code(self) -> list[Binary]:
        promised = {platform.code for platform in self.platforms}
        return [binary for binary in self._all_binaries if binary.platform in promised]

    def run(self, checklist: Checklist) -> bool:
        """Runs the checks, and returns whether the wheel is sound enough to be run."""
        of_the_zip: Checks = {
            "archive": partial(archive.check_archive, self.file),
            "record": partial(archive.check_record, self.file),
        }
        if not checklist.run_in_order(of_the_zip):
            return False
        # A fault in it need not hide those of the code.
        checklist.run("metadata", partial(archive.check_metadata, self.file))
        if checklist.run("architecture", self._check_architecture) is not False:
            for name, check in self._checks_of_its_code().items():
                checklist.run(name, check)
            if len(self.code) > 1:
                checklist.run("C++ runtime", partial(check_cxx_runtime, self.code))
        return not checklist.has_failure

    def _check_architecture(self) -> str:
        found = self._all_binaries
        if not self.is_pure and not self.platforms:
            raise NotRun(f"lce-build does not know {', '.join(self.tags)}, so no binary is judged")
        by_name = {
            binary.name: [each for each in found if each.name == binary.name] for binary in found
        }
        if self.is_pure and (module := next(filter(python_api.is_module, found), None)):
            raise Rejected(
                f"its name promises any platform, but {module.name} is a compiled module"
            )
        data = set(by_name) if self.is_pure else set()
        for platform in self.platforms:
            for name, slices in by_name.items():
                if platform.code in (actual := [binary.platform for binary in slices]):
                    continue
                is_loaded = re.fullmatch(_LOADED[platform.system], name)
                if python_api.is_module(slices[0]) or (is_loaded and not self._is_spare(slices[0])):
                    raise Rejected(
                        f"its name promises {platform.code}, but {name} is built for "
                        + " and ".join(actual)
                    )
                data.add(name)
        if self.is_our_build:
            self._refuse_stale_code(data)
        without_code = {*filter(_LIBRARY.search, archive.names_in(self.file))} - by_name.keys()
        if misnamed := next(filter(_MODULE.search, sorted(without_code)), None):
            raise Rejected(f"{misnamed} is named as a module, but holds no machine code")
        unjudged = {"machine code for another platform": data, "no machine code": without_code}
        warnings = [f"{binaries.some(names)} ({why})" for why, names in unjudged.items() if names]
        if warnings:
            raise Warned(f"not judged: {'; '.join(warnings)}")
        if not found and not self.is_pure:
            raise Warned("its name is for one platform, but it holds no machine code")
        return binaries.some({binary.file_name for binary in found}) or "it holds no machine code"

    def _is_spare(self, foreign: Binary) -> bool:
        """Whether it is one of a library's builds for several CPUs, beside the one for this CPU."""
        family, count = _CPU_IN_NAME.subn("", foreign.name)
        return bool(count) and any(_CPU_IN_NAME.sub("", own.name) == family for own in self.code)

    def _refuse_stale_code(self, foreign: set[str]) -> None:
        """Refuses code for the building machine, which an earlier build left in the sources."""
        hosts = {"linux-x86_64", host_name()}  # The first builds for every target.
        stale = {
            binary.name
            for binary in self._all_binaries
            if binary.platform in hosts and binary.platform.startswith("linux-")
            if binary.name in foreign
            or (_GLIBC in binary.libraries and all(each.is_musl for each in self.platforms))
        }
        if stale and not self.is_pure:
            raise Rejected(
                f"its name promises {self.platforms[0].name}, but {binaries.some(stale)} is for "
                "the Linux that builds it. If an earlier build left that in the sources, remove it."
            )

    def _checks_of_its_code(self) -> Checks:
        if not self.code:
            return {}
        first = self.platforms[0]
        tags = partial(python_api.check_python_tags, self.file, self.code, self.platforms)
        if first.system == "linux":
            from lce_build.verify.manylinux import check_policy  # auditwheel is meant for Linux.

            return {"Python tags": tags, "policy": partial(check_policy, self.file, self.code)}
        if first.system == "windows":
            return {"Python tags": tags, "libraries": self._check_dlls}
        return {"Python tags": tags, **macho.checks(self.code, promised_macos(self.tags))}

    def _check_dlls(self) -> str:
        return pe.check_wheel_libraries(self.code)


class StrictInspection(Inspection):
    """The inspection of a wheel with known answers.

    All its machine code must be for one platform, and need only that system and Python.
    """

    def _check_architecture(self) -> str:
        platform = PLATFORMS[platform_of(self.tags)]
        if platform.cpu == "universal2":
            return super()._check_architecture()
        return binaries.check_architecture(self._all_binaries, platform.code)

    def _check_dlls(self) -> str:
        return check_libraries(self.code, pe.comes_with_python)
