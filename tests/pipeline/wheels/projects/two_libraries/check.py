import math

from pair import _module

assert _module.probe() == ("by type", "by type", "12 2.5", 1, 1, 1), _module.probe()
assert all(_module.exp(step / 97) == math.exp(step / 97) for step in range(2000))
