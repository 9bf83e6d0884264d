cc_library(
    name = "headers",
    hdrs = glob([
        "include/flatbuffers/**",
        "include/hwy/**",
    ]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
