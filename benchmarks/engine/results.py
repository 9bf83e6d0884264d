"""What a run measured, and its JSON. Every ratio is derived from these, and none is stored."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lce_build.system.errors import UsageError

FORMAT_VERSION = 1

OURS, WHEEL, AGAINST = "lce-engine", "wheel", "against"
UPSTREAM, LITERT, LIMIT = "upstream", "litert", "limit"
OPENVINO, TWIN = "openvino", "its binary twin"
OUR_LAYERS, OPENVINO_LAYERS = "lce-engine's binary layers", "openvino's binary layers"


def int8_mode(kernel_path: str) -> str:
    return f"int8, {kernel_path}"


@dataclass(frozen=True)
class Step:
    op: str
    output: str
    seconds: float


@dataclass(frozen=True)
class Program:
    """What lce_benchmark_model reports, with no Python around the engine."""

    load_seconds: float
    peak_mib: float
    steps: list[Step]


@dataclass
class Series:
    engine: str
    mode: str
    """A kernel path, or how a peer runs."""
    threads: int
    large: bool = False
    """It ran the model's version with more pixels."""
    seconds: list[float] = field(default_factory=list)
    """The median of each round."""
    version: str | None = None
    load_seconds: float | None = None
    peak_mib: float | None = None
    added_mib: float | None = None
    """The peak, less what the process held before it loaded the model."""
    input_values: int | None = None
    program: Program | None = None
    samples: int = 1
    """In each call."""

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def setting(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        samples = f"{self.samples} samples" * (self.samples > 1)
        return ", ".join(filter(None, [self.mode, threads, "large" * self.large, samples]))

    @property
    def label(self) -> str:
        return f"{self.engine}: {self.setting}"


@dataclass(frozen=True)
class ModelResults:
    name: str
    sha256: str
    binary_macs: int
    other_macs: int
    series: list[Series]

    def select(self, engine: str, **wanted: object) -> list[Series]:
        wanted = {"engine": engine, "large": False, "samples": 1, **wanted}
        return [it for it in self.series if all(getattr(it, k) == v for k, v in wanted.items())]


@dataclass(frozen=True)
class Results:
    facts: dict[str, str]
    """The machine, the builds and the method, in words."""
    models: list[ModelResults]


def to_json(results: Results) -> bytes:
    document = {"format_version": FORMAT_VERSION, **asdict(results, dict_factory=_stored)}
    return f"{json.dumps(document, indent=1)}\n".encode()


def _stored(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Without the usual number of samples, which the format's first readers would refuse."""
    return dict(it for it in fields if it != ("samples", 1))


def read_results(path: Path) -> Results:
    try:
        document = json.loads(path.read_bytes())
        if (version := document["format_version"]) != FORMAT_VERSION:
            raise UsageError(
                f"{path} has format {version}, and this checkout reads {FORMAT_VERSION}. "
                "Open it with the checkout that wrote it."
            )
        return Results(dict(document["facts"]), [_model(it) for it in document["models"]])
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"{path} is not a results.json of `nox -s benchmark`: {error!r}. Name one that is."
        ) from None


def _model(fields: dict[str, Any]) -> ModelResults:
    model = ModelResults(**{**fields, "series": [_series(it) for it in fields["series"]]})
    if not model.select(OURS) or len({len(it.seconds) for it in model.series}) != 1:
        raise ValueError("some rounds are missing")
    return model


def _series(fields: dict[str, Any]) -> Series:
    if program := fields["program"]:
        program = Program(**{**program, "steps": [Step(**it) for it in program["steps"]]})
    if min(fields["seconds"]) <= 0:
        raise ValueError("a time is not positive")
    return Series(**{**fields, "program": program})
