import importlib
import sys

import pytest


@pytest.fixture(scope="session")
def lce(engine_build):
    """The checkout's package, on the library that CMake built."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LCE_LIBRARY", str(engine_build / "liblce.so"))
        return importlib.import_module("larq_compute_engine")


@pytest.fixture(autouse=True)
def default_kernel_path(monkeypatch):
    monkeypatch.delenv("LCE_ISA", raising=False)


@pytest.fixture
def without_litert(monkeypatch):
    """As if the extra were not installed."""
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)


@pytest.fixture
def on_every_path(lce, monkeypatch, without_litert):
    """Yields an interpreter of the model for each kernel path, and for the reference."""

    def interpreters(model, **arguments):
        for path in [*lce.kernel_paths(), "reference"]:
            monkeypatch.setenv("LCE_ISA", path)
            interpreter = lce.Interpreter(model, **arguments)
            assert interpreter.kernel_path == path
            yield interpreter

    return interpreters
