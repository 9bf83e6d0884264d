"""One job of a stage: its name in the checkpoint, how it is run, and what it is seen to use."""

import functools
import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.checkpoint import variables
from lce_build.checkpoint.accesses import Unsavable, outputs_of, usage_of
from lce_build.checkpoint.compiler_report import Request, inquiry_command, read_report
from lce_build.checkpoint.evidence import Evidence, digest_of
from lce_build.checkpoint.paths import JobPaths
from lce_build.checkpoint.plain_compiles import PlainCompile, plain_compile, uses_a_server
from lce_build.checkpoint.tracing import can_trace, take_trace, traced
from lce_build.governor.commands import JobCommand
from lce_build.governor.driver import Root
from lce_build.platforms.host import cpu_features
from lce_build.system.cache import cache_root

RUNNER_FOLDERS = "LCE_BUILD_RUNNER_FOLDERS"
"""Lists the temporary folders with which a rehearsal stands in for a runner's fixed ones."""
# A path in one of these becomes part of what the program does, even if lce-build has chosen it.
_EMBEDS_PATHS = re.compile(r"[-/]D|.*(rpath|install_name)")
os.umask(_UMASK := os.umask(0))  # It decides the modes of the outputs.
_NOT_FOR_PREPROCESSING = re.compile(r"[-/](c|F[odp].*|Y[cu].*|MP\d*)")


@functools.lru_cache(maxsize=64)
def paths_for(*roots: Root) -> JobPaths:
    """Adds lce-build's cache to `roots`. The name of a folder in that means nothing to a build."""
    cache = cache_root()
    own = (
        replace(root, is_arbitrary=True) if cache in root.path.parents else root for root in roots
    )
    rehearsed = filter(None, os.environ.get(RUNNER_FOLDERS, "").split(os.pathsep))
    folders = {"cache": cache, **{f"runner-{n}": Path(path) for n, path in enumerate(rehearsed)}}
    return JobPaths([*own, *(Root(*each, is_arbitrary=True) for each in folders.items())])


class StagedJob:
    def __init__(self, command: JobCommand, roots: Sequence[Root], report_file: Path) -> None:
        self.command, self.paths, self.report_file = command, paths_for(*roots), report_file
        self.plain: PlainCompile | None = None
        try:
            self.plain = plain_compile(command)
        except Unsavable as reason:
            self.why_not_plain = str(reason)
        has_server = "server" in self.plain.launchers if self.plain else uses_a_server(command)
        self._is_traced = can_trace() and not has_server
        self.depfile = None if self.plain and self.plain.is_msvc else command.depfile
        """To MSVC, -MD means something else."""
        self._trace_file = report_file.with_suffix(".trace")
        self._uncounted = _withheld(tuple(command.environment), is_plain=bool(self.plain))
        # A cache finds its storage by these, and answers for giving what its compiler would.
        self._withheld = (
            () if has_server or (self.plain and self.plain.launchers) else self._uncounted
        )

    @functools.cached_property
    def key(self) -> str:
        """The digest of the command and its folder."""
        job, portable = self.command, self.paths.portable
        words = [word if _EMBEDS_PATHS.match(word) else portable(word) for word in job.words]
        cpu = [cpu_features() for word in job.words if word.endswith("=native")]
        # In a folder of its own, a command such as `cc -c main.c` says nothing of which that is.
        folder = (
            job.cwd.as_posix() if "work" in self.paths.folders else portable(job.cwd.as_posix())
        )
        return digest_of(["premises", str(_UMASK), folder, *words, *cpu])

    @property
    def added_flags(self) -> list[str]:
        """The flags that keep timestamps out of a header that Clang precompiles."""
        return ["-Xclang", "-fno-pch-timestamp"] if "-emit-pch" in self.command.words else []

    def variables(self, salt: str) -> dict[str, str]:
        return _digests(tuple(self.command.environment.items()), self._uncounted, self.paths, salt)

    def observed_command(self) -> list[str]:
        """Returns the command that runs the job, and gathers whatever evidence can be had."""
        return self.inquiry() if self.plain and not self._is_traced else self._command()

    def inquiry(
        self, digest: str = "", known: Sequence[str] = (), forbidden: bytes = b""
    ) -> list[str]:
        """Returns the command that asks for the compiler's report, and then may run the job."""
        plain, job = self.plain, self.command
        assert plain
        # Python may set the last of these.
        withheld = [*self._withheld, *({"LC_CTYPE"} - job.environment.keys())]
        plan = [*plain.command, "-###", *([] if plain.is_msvc else ["-pipe"]), *plain.arguments]
        outputs = [str(path) for path in (job.output, self.depfile) if path]
        commands = (_preprocessing(plain, job), plan if plain.shows_plan else [])
        request = Request(self._command(), withheld, *commands, plain.programs, outputs, self.paths)
        request = replace(request, digest=digest, known_files=known, forbidden=forbidden)
        return inquiry_command(self.report_file, request)

    def findings(
        self, evidence: Evidence, started: float
    ) -> tuple[dict[str, str], list[Path], str]:
        """Returns the finished job's inputs, its outputs, and the digest of any report."""
        if self._is_traced:
            return (*self._traced_files(evidence), "")
        if not self.plain:
            raise Unsavable(f"it is not traced, and {self.why_not_plain}")
        if (report := read_report(self.report_file)).problem:
            raise Unsavable(report.problem)
        job, options = self.command, self.plain.options
        written, read = [job.output, self.depfile], [*report.files]
        if options.makes_that_header:
            written.append(Path(os.path.normpath(job.cwd / options.precompiled_header)))
        elif options.precompiled_header:
            read.append(options.precompiled_header)
        inputs = {name: evidence.state(name) for name in (str(job.cwd / each) for each in read)}
        for path in map(Path, inputs):
            if not path.exists() or started <= path.stat().st_mtime <= time.time() + 1:
                raise Unsavable(f"{path} changed as it ran")
        outputs = [path for path in written if path]
        if not all(map(Path.is_file, outputs)):
            raise Unsavable("it was not seen to write its output")
        return inputs, outputs, report.digest

    def _command(self) -> list[str]:
        command = [*self.command.arguments, *self.added_flags]
        if not self._is_traced:
            return command
        self._trace_file.unlink(missing_ok=True)
        # In its direct mode, ccache would not look where the compiler would.
        return traced(command, self._trace_file, [*self._withheld, "CCACHE_NODIRECT=1"])

    def _traced_files(self, evidence: Evidence) -> tuple[dict[str, str], list[Path]]:
        job, trace = self.command, take_trace(self._trace_file)
        jobserver = variables.jobserver_of(job.environment)
        # ccache hands the compiler a copy of its standard error.
        numbers = [*jobserver, job.environment.get("UNCACHED_ERR_FD")]
        handed = [f"it is handed the open file {number}" for number in numbers]
        trace.remarks = [remark for remark in trace.remarks if remark not in handed]
        # rustc lists these for the crates that others need, and takes only one with the right hash.
        crates = (word for word in job.words if word.startswith("dependency="))
        listed = [f"{job.cwd / word.partition('=')[2]}/" for word in crates]
        # The Make that GCC starts for LTO lists the temporary folder, which holds its makefile.
        temporary = Path(job.environment.get("TMPDIR", "/tmp")).resolve()
        if not self.paths.output_name(temporary / "file"):
            listed.append(f"{temporary}/")
        if any(word.startswith("incremental=") for word in job.words):
            raise Unsavable("it keeps state for incremental builds; set CARGO_INCREMENTAL=0")
        usage = usage_of(trace, evidence, {*jobserver, *listed, *self.paths.above}.__contains__)
        named = [path for path in (job.output, self.depfile) if path]
        outputs = outputs_of(usage, lambda path: bool(self.paths.output_name(path)), named)
        if not outputs or (job.output and job.output not in outputs):
            raise Unsavable("it was not seen to write its output")
        return usage.inputs, outputs


def _preprocessing(plain: PlainCompile, job: JobCommand) -> list[str]:
    """Returns the command that prints the preprocessed text, and writes the same depfile."""
    words = list(plain.arguments)
    if plain.is_msvc:
        kept = [word for word in words if not _NOT_FOR_PREPROCESSING.fullmatch(word)]
        return [*plain.command, "-E", "-w", *kept]
    output = job.output.name if job.output else ""
    if "-o" in words:
        _, output = words.pop(at := words.index("-o")), words.pop(at)
    if job.depfile and not any(word.startswith(("-MT", "-MQ")) for word in job.words):
        words += ["-MQ", output]
    if job.depfile and not any(word.startswith("-MF") for word in job.words):
        words += ["-MF", str(job.depfile)]
    kept = [word for word in words if word != "-c"]
    return [*plain.command, *kept, "-E", "-w", "-fpch-preprocess"]


@functools.lru_cache(maxsize=64)
def _withheld(names: tuple[str, ...], *, is_plain: bool) -> tuple[str, ...]:
    return tuple(variables.withheld(names, from_a_compiler=is_plain))


@functools.lru_cache(maxsize=64)
def _digests(
    environment: tuple[tuple[str, str], ...], left_out: tuple[str, ...], paths: JobPaths, salt: str
) -> dict[str, str]:
    return variables.digests_of(dict(environment), left_out, paths, salt)
