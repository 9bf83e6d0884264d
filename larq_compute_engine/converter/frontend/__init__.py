"""Everything that needs TensorFlow."""

from importlib.util import find_spec

INSTALL = "pip install 'lce-engine[convert]'"
USE_KERAS_2 = (
    f"Larq needs Keras 2: run `{INSTALL}`, and set TF_USE_LEGACY_KERAS=1 in the environment "
    "before TensorFlow is imported"
)

if find_spec("tensorflow") is None:
    raise ImportError(f"converting a model needs TensorFlow; run `{INSTALL}`")
