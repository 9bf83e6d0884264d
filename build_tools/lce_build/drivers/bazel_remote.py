"""`--remote-cache` and `--remote-executor`, as Bazel takes them."""

import argparse
import base64
import http.client
import json
import socket
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from lce_build.cache import cache_folder
from lce_build.console import say
from lce_build.drivers.bazel import Bazel
from lce_build.memory.control import write_script

_DEFAULT_PORTS = {"http": 80, "https": 443, "grpc": 80, "grpcs": 443}
_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Remote:
    """The servers that answered."""

    options: tuple[str, ...] = ()
    """For `bazel build`. They hold no credentials."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)

    def authorize(self, bazel: Bazel) -> Bazel:
        """`bazel`, with the credentials that `options` rely on."""
        return replace(bazel, environment={**bazel.environment, **self.variables})


LOCAL = Remote()


def add_remote_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--remote-cache",
        type=lambda text: _address(text, ("http", "https", "grpc", "grpcs")),
        metavar="URL",
        help="share Bazel's results through this HTTP or gRPC cache",
    )
    parser.add_argument(
        "--remote-executor",
        type=lambda text: _address(text, ("grpc", "grpcs")),
        metavar="URL",
        help="run Bazel's actions on this gRPC service",
    )


def remote_of(arguments: argparse.Namespace) -> Remote:
    """Leaves out, with a warning, a server that does not answer."""
    options: list[str] = []
    variables = {}
    for role, url in [("cache", arguments.remote_cache), ("executor", arguments.remote_executor)]:
        if url is None:
            continue
        public = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        try:
            _knock(url)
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
            scope = "" if ":" in url.hostname else f"{url.hostname}="  # It takes no IPv6 address.
            options.append(f"--credential_helper={scope}{_credential_helper(variable)}")
    if variables:
        options.append("--credential_helper_cache_duration=5s")  # A corrected password must count.
    if options:
        # With every output here, a later build does not depend on what the server still holds.
        options += ["--remote_download_outputs=all", "--remote_local_fallback"]
    return Remote(tuple(options), variables)


def _address(text: str, schemes: tuple[str, ...]) -> SplitResult:
    try:
        url = urlsplit(text.strip())
        is_whole = url.hostname and url.hostname.encode("idna") and url.port != 0
        if (
            url.scheme in schemes
            and is_whole
            and not (url.query or url.fragment or "@" in url.path)
        ):
            return url
    except ValueError:
        pass
    # Not quoted, since a mistyped password could not be told from the rest.
    raise argparse.ArgumentTypeError(
        f"expected SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH], where SCHEME is one of "
        f"{', '.join(schemes)}. Percent-encode any /, ? or # in a password."
    )


def _knock(url: SplitResult) -> None:
    """Bazel would fail, or wait anew in every action, depending on its version and the protocol."""
    host, port = url.hostname or "", url.port or _DEFAULT_PORTS[url.scheme]
    if url.scheme != "http":
        socket.create_connection((host, port), _PATIENCE_SECONDS).close()
        return
    with closing(http.client.HTTPConnection(host, port, _PATIENCE_SECONDS)) as connection:
        connection.request("HEAD", "/")
        connection.getresponse()  # Any status will do.


def _authorization(url: SplitResult) -> str:
    pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return json.dumps({"headers": {"Authorization": [f"Basic {base64.b64encode(pair).decode()}"]}})


def _credential_helper(variable: str) -> Path:
    script = cache_folder("bazel") / f"{variable.lower()}.sh"
    write_script(script, f'#!/bin/sh\nread -r request\nprintf %s "${variable}"\n')
    return script
