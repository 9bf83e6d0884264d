"""What an extension module needs of the target's Python."""

load("@rule_sets//:cc.bzl", "cc")
load("@rule_sets//:python.bzl", "rules_python")
load(":targets.bzl", "TARGETS")

_PARTS = ("headers", "libs", "abi3_headers")

def python_targets(system, library, defines):
    """Declares the targets of one Python's repository.

    Args:
      system: The target's.
      library: The name of the import library, on Windows.
      defines: The macros that its headers need.
    """
    for prefix, name in [("", library), ("abi3_", "python3")]:
        files = native.glob(["libs/%s.lib" % name], allow_empty = True)

        # Elsewhere a module takes Python's functions from the process that loads it.
        flags = ["-Wl,-undefined,dynamic_lookup"] if system == "macos" else []
        cc.library(
            name = prefix + "libs",
            additional_linker_inputs = files,
            linkopts = flags + ["$(location %s)" % file for file in files],
            visibility = ["//visibility:public"],
        )
        cc.library(
            name = prefix + "headers",
            hdrs = native.glob(["include/**/*.h"]),
            defines = defines,
            includes = ["include"],
            deps = [prefix + "libs"],
            visibility = ["//visibility:public"],
        )

def python(name):
    """Declares `name`_headers, `name`_libs, and rules_python's toolchain `name`_toolchain.

    Args:
      name: Their prefix.
    """
    for part in _PARTS:
        choices = {":is_" + target: "@python-%s//:%s" % (target, part) for target in TARGETS}
        native.alias(name = "%s_%s" % (name, part), actual = select(choices))
    if rules_python:
        abi3 = {"headers_abi3": name + "_abi3_headers"} if rules_python.has_abi3 else {}
        rules_python.toolchain(
            name = name + "_cc",
            headers = name + "_headers",
            libs = name + "_libs",
            python_version = rules_python.version,
            **abi3
        )
    else:
        native.toolchain_type(name = name + "_cc")  # The toolchain is named, though none asks for it.
    native.toolchain(
        name = name + "_toolchain",
        toolchain = name + "_cc",
        toolchain_type = rules_python.toolchain_type if rules_python else name + "_cc",
    )
