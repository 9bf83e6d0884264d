"""A target's Bazel platform, and the toolchains that build for it."""

load(":zig_toolchain.bzl", "zig_toolchain")

def target_platform(name, target):
    """Declares the platform `name` and its toolchains.

    Args:
      name: A key of TARGETS.
      target: Its value.
    """
    constraints = ["@platforms//os:" + target["os"], "@platforms//cpu:" + target["cpu"]]
    constraints.append(":musl" if "musl" in target["triple"] else ":usual_libc")
    native.platform(name = name, constraint_values = constraints)
    native.config_setting(name = "is_" + name, constraint_values = constraints)

    def offer(compiler, toolchain, settings):
        native.toolchain(
            name = "%s_%s_toolchain" % (name, compiler),
            target_compatible_with = constraints,
            target_settings = settings,
            toolchain = toolchain,
            toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
        )

    # Bazel takes the first that fits, in the order of their names.
    zig_toolchain(name, target)
    offer("clang", name + "_zig", [":clang"] if "gcc" in target else [])
    if "gcc" in target:
        offer("gcc", target["gcc"], [])
