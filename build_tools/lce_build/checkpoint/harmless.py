"""The files that a command may use although nothing records them. Each is known to be safe."""

import os
import re
from collections.abc import Iterator

from lce_build.checkpoint.tracing import CHANGES, Trace

_SYSTEM = re.compile(
    # Any bytes that these give are as good as others. A job is in the background of its terminal.
    r"/dev(/(null|zero|u?random|tty))?"
    # The tracer knows what the command was handed, so these are files that it opened itself.
    r"|/dev/std(in|out|err)|/(dev|proc/(self|\d+))/fd(/\d+)?/?"
    # How a process finds its own program, stack and size.
    r"|/proc(/(self|\d+)(/(exe|s?maps\w*|io|statm?|status|auxv|task/\d+/comm))?)?"
    # How many threads and how much memory to use.
    r"|/proc/(meminfo|stat|loadavg|self/cgroup|sys/vm/overcommit_memory)"
    r"|/sys/(devices/system/(cpu|node)|fs/cgroup|kernel/mm)(/.*)?"
    # What uname() tells too.
    r"|/proc/(version(_signature)?|sys/kernel/osrelease)"
    # Whether SELinux or FIPS mode is on, which most of coreutils and OpenSSL ask.
    r"|/proc/(filesystems|(self/)?mount(s|info)|sys/crypto/fips_enabled)|/sys/fs/selinux"
)
_BYTECODE = re.compile(r"(.*)/__pycache__(?:/([^/.]+)\.[^/]+\.pyc(?:\.\d+)?)?")
# A compiler's cache is known by a file that it always writes. Only names of its own making count
# as its content, which it answers for.
_CACHES = {
    re.compile(r"(.*?)(/[0-9a-f]){1,2}/stats"): (
        r"(/[0-9a-f])*(/(stats.*|CACHEDIR\.TAG.*|[0-9a-v]{20}.*))?"
        r"|/(tmp|lock)(/(\.cleaned|inode-cache.*|.*\btmp\..*|.*\.(lock|alive)))?"
    ),
    re.compile(r"(.*/ccache-tmp)/[^/]+"): r"(/[^/]+)?",
    re.compile(r"(.*)/(h/[0-9a-f]{32}(\.txt)?|tmp/[0-9a-f]{16})"): (  # zig's.
        r"(/(h|o|z|b|tmp)(/(timestamp|[0-9a-f]{12}.*))?)?"
    ),
}


def harmless_paths(trace: Trace) -> set[str]:
    paths = [*trace.accesses, *trace.listings]
    found = {path for path in paths if _SYSTEM.fullmatch(path)}
    # Python uses bytecode only if it is that of the source beside it, which is then an input.
    compiled = (_BYTECODE.fullmatch(path) for path in paths if "/__pycache__" in path)
    for match in filter(None, compiled):
        if not match[2] or f"{match[1]}/{match[2]}.py" in trace.accesses:
            found.add(match[0])
    for folder, content in set(_caches_in(trace)):
        pattern = re.compile(f"{re.escape(folder)}(?:{content})/?")
        found |= {path for path in paths if pattern.fullmatch(path)}
        while folder != (folder := os.path.dirname(folder)):
            found |= {folder} - trace.listings.keys()
    return found


def _caches_in(trace: Trace) -> Iterator[tuple[str, str]]:
    written = [path for path, (does, _) in trace.accesses.items() if does & CHANGES]
    for sign, content in _CACHES.items():
        yield from ((match[1], content) for match in map(sign.fullmatch, written) if match)
