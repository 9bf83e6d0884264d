"""Has the shell's ways of asking about the machine describe the target, in a cross build."""

import shutil

from lce_build.platforms.table import Platform

RELEASES = {"linux": "5.10.0", "windows": "10", "macos": "22.0.0"}
"""The version of each system's kernel that a build is told of."""
# On Windows, uname is that of Git's shell.
_NAMES = {
    "linux": ("Linux", "GNU/Linux"),
    "macos": ("Darwin", "Darwin"),
    "windows": ("MINGW64_NT-10.0", "Msys"),
}
_UNAME = """\
#!/bin/sh
# Autoconf asks through this script for the machine that builds.
! grep -qa config.guess /proc/$PPID/cmdline || exec {real} "$@"
asked=
for word in "${{@:--s}}"; do
  case $word in
    --all) word=a ;; --kernel-name) word=s ;; --kernel-release) word=r ;; --machine) word=m ;;
    --processor) word=p ;; --hardware-platform) word=i ;; --operating-system) word=o ;;
    --nodename) word=n ;; --kernel-version) word=v ;;
    --* | -*[!asnrvmpio]*) exec {real} "$@" ;;
  esac
  asked=$asked$word
done
set --
for fact in s{system} nlocalhost r{release} v1 m{machine} p{processor} i{machine} o{product}; do
  letter=${{fact%"${{fact#?}}"}}
  case $asked in *a* | *$letter*) set -- "$@" "${{fact#?}}" ;; esac
done
echo "$*"
"""
_GETCONF = '#!/bin/sh\n[ "$1" = LONG_BIT ] && echo {bits} || exec {real} "$@"\n'


def uname_scripts(platform: Platform) -> dict[str, str]:
    """Returns the text of `uname`, `arch` and `getconf`."""
    system, product = _NAMES[platform.system]
    machine = platform.cpu if platform.system == "windows" else platform.machine
    on_macos = "arm" if machine == "arm64" else "i386"
    uname = _UNAME.format(
        real=shutil.which("uname"),
        system=system,
        release=RELEASES[platform.system],
        machine=machine,
        processor=on_macos if platform.system == "macos" else machine,
        product=product,
    )
    getconf = _GETCONF.format(bits=platform.bits, real=shutil.which("getconf"))
    return {"uname": uname, "arch": f"#!/bin/sh\necho {machine}\n", "getconf": getconf}


def uname_variables(platform: Platform) -> dict[str, str]:
    """Returns the variables by which Makefiles and bash scripts tell the system."""
    cpu = platform.triple.partition("-")[0]
    system = {"macos": "darwin22", "windows": "msys"}.get(platform.system)
    system = system or platform.triple.partition("-")[2]
    found = {"OSTYPE": system, "HOSTTYPE": cpu, "MACHTYPE": f"{cpu}-unknown-{system}"}
    windows = {"OS": "Windows_NT", "PROCESSOR_ARCHITECTURE": platform.machine}
    return found | windows if platform.system == "windows" else found
