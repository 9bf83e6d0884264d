"""The package loads the engine when it is imported, so tests import it through this fixture."""

import importlib

import pytest

from tests.engine.runtime.conftest import default_kernel_path, lce, without_litert

__all__ = ["default_kernel_path", "lce", "without_litert"]

collect_ignore = ["with_tensorflow", "with_torch"]  # These need other environments.


@pytest.fixture(scope="session")
def graphs(lce):
    return importlib.import_module("larq_compute_engine._graph")


@pytest.fixture
def net(lce):
    return importlib.import_module(".float_models", __package__).Net()
