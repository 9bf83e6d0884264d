cc_library(
    name = "pybind11",
    hdrs = glob(["pybind11/include/**/*.h"]),
    includes = ["pybind11/include"],
    visibility = ["//visibility:public"],
    deps = ["@lce_toolchains//:python_headers"],
)
