#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "statistics.h"

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  module.def("variance", &Variance, "Returns the population variance of some numbers.");
  module.attr("built_for") = pybind11::make_tuple(PY_MAJOR_VERSION, PY_MINOR_VERSION);
}
