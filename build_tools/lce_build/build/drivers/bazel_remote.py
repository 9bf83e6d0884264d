"""Turns `--remote-cache` and `--remote-executor` into Bazel's options and credentials."""

import base64
import http.client
import json
import socket
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import SplitResult, unquote_to_bytes

from lce_build.build.drivers.bazel_options import KEEP_ALL_OUTPUTS
from lce_build.build.drivers.bazel_server import Bazel
from lce_build.governor.control import write_script
from lce_build.governor.history import default_history, load_history
from lce_build.system.cache import cache_folder
from lce_build.system.console import say
from lce_build.system.units import MIB

_DEFAULT_PORTS = {"http": 80, "https": 443, "grpc": 80, "grpcs": 443}
_CONNECT_SECONDS = 5
MEMORY_UNITS = {"{bytes}": 1, "{KiB}": 1 << 10, "{MiB}": MIB}


@dataclass(frozen=True)
class Remote:
    """The options and variables for the remote servers that answered."""

    options: tuple[str, ...] = ()
    """The options for `bazel build`. They hold no credentials."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    memory_property: str = ""
    """The platform property that tells the executor of memory, such as `memory={MiB}M`."""

    def authorize(self, bazel: Bazel) -> Bazel:
        """Returns `bazel` with the credentials that `options` rely on."""
        return replace(bazel, environment={**bazel.environment, **self.variables})

    def options_for(self, project: Path, history: Path | None) -> list[str]:
        """Returns `options`, and what the executor is to know of the memory that jobs took."""
        if not self.memory_property:
            return [*self.options]
        entries = load_history(history or default_history(project, "Bazel")).entries.values()
        if not (peak := max((entry.peak_bytes for entry in entries), default=0)):
            say("warning: no memory was measured yet. Build once here, or give --history.")
            return [*self.options]
        # The property is a part of each action's key, so it must seldom change.
        peak, told = 1 << max(peak - 1, MIB).bit_length(), self.memory_property
        for placeholder, unit in MEMORY_UNITS.items():
            told = told.replace(placeholder, str(peak // unit))
        return [*self.options, f"--remote_default_exec_properties={told}"]


LOCAL = Remote()


def reach(cache: SplitResult | None, executor: SplitResult | None, memory: str = "") -> Remote:
    """Returns the settings for the servers that answer, and warns of the others."""
    options: list[str] = []
    variables = {}
    for role, url in [("cache", cache), ("executor", executor)]:
        if url is None:
            continue
        public = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        try:
            _check_reachable(url)
        except (OSError, http.client.HTTPException) as error:
            say(
                f"warning: building without the remote {role} {public}: it is unreachable ({error})"
            )
            continue
        options.append(f"--remote_{role}={public}")
        if url.username is not None:
            # Bazel logs its command line and its environment, but masks variables named like this.
            variable = f"LCE_BUILD_{role.upper()}_AUTH"
            variables[variable] = _authorization(url)
            scope = (
                "" if ":" in str(url.hostname) else f"{url.hostname}="
            )  # It takes no IPv6 address.
            options.append(f"--credential_helper={scope}{_credential_helper(variable)}")
    has_executor = any(option.startswith("--remote_executor=") for option in options)
    if has_executor:
        options.append("--define=lce_remote=true")  # See toolchains/bazel/zig_toolchain.bzl.
    if variables:
        options.append("--credential_helper_cache_duration=5s")  # A corrected password must count.
    if options:
        options += [*KEEP_ALL_OUTPUTS, "--remote_local_fallback"]
    return Remote(tuple(options), variables, memory if has_executor else "")


def _check_reachable(url: SplitResult) -> None:
    """Raises unless the server answers. Bazel would fail, or wait anew in every action."""
    host, port = url.hostname or "", url.port or _DEFAULT_PORTS[url.scheme]
    if url.scheme != "http":
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
        return
    with closing(http.client.HTTPConnection(host, port, _CONNECT_SECONDS)) as connection:
        connection.request("HEAD", "/")
        connection.getresponse()  # Any status will do.


def _authorization(url: SplitResult) -> str:
    pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return json.dumps({"headers": {"Authorization": [f"Basic {base64.b64encode(pair).decode()}"]}})


def _credential_helper(variable: str) -> Path:
    script = cache_folder("bazel") / f"{variable.lower()}.sh"
    write_script(script, f'#!/bin/sh\nread -r request\nprintf %s "${variable}"\n')
    return script
