"""Everything that needs TensorFlow."""

from importlib.util import find_spec

import numpy as np

INSTALL = "pip install 'lce-engine[convert]'"
USE_KERAS_2 = (
    f"Larq needs Keras 2: run `{INSTALL}`, and set TF_USE_LEGACY_KERAS=1 in the environment "
    "before TensorFlow is imported"
)


def _require_tensorflow() -> None:
    if find_spec("tensorflow") is None:
        raise ImportError(f"converting a model needs TensorFlow; run `{INSTALL}`")
    import tensorflow as tf

    version = tuple(int(part) for part in tf.__version__.split(".")[:2])
    if version < (2, 16):
        raise ImportError(f"converting a model needs TensorFlow 2.16 or newer; run `{INSTALL}`")
    # Installers allow this pair, and Larq's own limit on NumPy leads them to it.
    if version >= (2, 22) and np.__version__.startswith("1."):
        raise ImportError(
            f"TensorFlow {tf.__version__} crashes with NumPy {np.__version__}; run "
            "`pip install --upgrade numpy`, and ignore the notice that Larq asks for NumPy 1"
        )


_require_tensorflow()
