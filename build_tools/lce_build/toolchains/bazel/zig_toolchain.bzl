"""A C++ toolchain for one target, with zig as compiler and linker."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load(
    "@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl",
    "artifact_name_pattern",
    "env_entry",
    "env_set",
    "feature",
    "flag_group",
    "flag_set",
    "tool_path",
)
load("@rule_sets//:cc.bzl", "cc")
load(":targets.bzl", "COMPILE_FLAGS", "CPU_FLAGS", "RELEASE_COMPILE_FLAGS", "RELEASE_LINK_FLAGS")

_ZIG = "@zig//:ziglang/zig"

_COMPILE = [ACTION_NAMES.c_compile, ACTION_NAMES.cpp_compile]
_LINK = [
    ACTION_NAMES.cpp_link_executable,
    ACTION_NAMES.cpp_link_dynamic_library,
    ACTION_NAMES.cpp_link_nodeps_dynamic_library,
]

# By system: the prefix and extension of each kind of file that is not named as on Linux.
_FILE_NAMES = {
    "macos": {"dynamic_library": ("lib", ".dylib")},
    "windows": {"dynamic_library": ("", ".dll"), "executable": ("", ".exe")},
}

def _flags(actions, flags):
    return flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])

def _zig_command(ctx, actions, command):
    return _variables(actions, ZIG = ctx.file._zig.path, ZIG_COMMAND = command)

def _variables(actions, **values):
    return env_set(actions = actions, env_entries = [env_entry(*item) for item in values.items()])

def _zig_config_impl(ctx):
    zig = feature(
        name = "default_compile_flags",  # Bazel puts this feature ahead of a rule's own flags.
        enabled = True,
        env_sets = [
            _zig_command(ctx, [ACTION_NAMES.c_compile], "cc"),
            _zig_command(ctx, [ACTION_NAMES.cpp_compile] + _LINK, "c++"),
            _zig_command(ctx, [ACTION_NAMES.cpp_link_static_library], "ar"),
        ] + [_variables(_LINK, ZIG_RUNTIME = file.path) for file in ctx.files.runtime],
        flag_sets = [
            _flags(_COMPILE + _LINK, ["-target", ctx.attr.triple] + CPU_FLAGS),
            _flags(_COMPILE, COMPILE_FLAGS + RELEASE_COMPILE_FLAGS + ["-no-canonical-prefixes"]),
            _flags([ACTION_NAMES.cpp_compile], ["-std=c++17"]),
            _flags(_LINK, RELEASE_LINK_FLAGS + ["-Wl,--gc-sections"]),
        ],
    )

    # Bazel wants a path for each of these, though no action here runs them.
    unused = ["cpp", "ld", "nm", "objdump", "strip"]
    return cc.common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = ctx.attr.triple,
        target_system_name = ctx.attr.triple,
        target_cpu = ctx.attr.cpu,
        target_libc = "zig",
        compiler = "clang",
        features = [zig],
        artifact_name_patterns = [
            artifact_name_pattern(kind, prefix, extension)
            for kind, (prefix, extension) in _FILE_NAMES.get(ctx.attr.os, {}).items()
        ],
        tool_paths = [tool_path("gcc", "zig.sh"), tool_path("ar", "zig.sh")] +
                     [tool_path(name, "/bin/false") for name in unused],
    )

_zig_config = rule(
    implementation = _zig_config_impl,
    attrs = {
        "cpu": attr.string(mandatory = True),
        "os": attr.string(mandatory = True),
        "runtime": attr.label(cfg = "exec"),  # As a toolchain's files are.
        "triple": attr.string(mandatory = True),
        "_zig": attr.label(default = _ZIG, allow_single_file = True),
    },
    provides = [cc.ConfigInfo],
)

def _zig_runtime_impl(ctx):
    archive = ctx.actions.declare_file(ctx.label.name + ".tar")
    ctx.actions.run(
        executable = ctx.file._script,
        arguments = ["-target", ctx.attr.triple] + CPU_FLAGS + RELEASE_LINK_FLAGS,
        env = {"ZIG": ctx.file._zig.path, "ZIG_COMMAND": "runtime", "ZIG_RUNTIME": archive.path},
        inputs = ctx.files.srcs,
        outputs = [archive],
        mnemonic = "ZigRuntime",
        progress_message = "Compiling libc++ for " + ctx.attr.triple,
    )
    return DefaultInfo(files = depset([archive]))

_zig_runtime = rule(
    doc = "Zig's cache after a first link. A remote worker keeps none, so each link is given this.",
    implementation = _zig_runtime_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = True),
        "triple": attr.string(mandatory = True),
        "_script": attr.label(default = "zig.sh", allow_single_file = True),
        "_zig": attr.label(default = _ZIG, allow_single_file = True),
    },
)

def zig_toolchain(name, target):
    """Declares the cc_toolchain `name`_zig.

    Args:
      name: A key of TARGETS.
      target: Its value.
    """
    driver, compiler, linker, empty = [name + "_" + n for n in ("driver", "cc", "ld", "empty")]
    native.filegroup(name = empty)
    native.filegroup(name = driver, srcs = ["zig.sh", _ZIG])
    native.filegroup(name = compiler, srcs = [driver, "@zig//:%s_headers" % name])
    runtime = "musl" if "musl" in target["triple"] else target["os"]
    sources = [compiler, "@zig//:%s_runtime" % runtime]
    for_the_worker = ["adopt_cache.c", "@zig//:linux-x86_64_headers", "@zig//:linux_runtime"]
    _zig_runtime(name = name + "_runtime", srcs = {each: None for each in sources + for_the_worker}.keys(), triple = target["triple"])
    compiled = name + "_remote_runtime"
    native.filegroup(name = compiled, srcs = select({":remote": [name + "_runtime"], "//conditions:default": []}))
    native.filegroup(name = linker, srcs = sources + [compiled])

    _zig_config(
        name = name + "_config",
        cpu = target["cpu"],
        os = target["os"],
        runtime = compiled,
        triple = target["triple"],
    )
    cc.toolchain(
        name = name + "_zig",
        toolchain_config = name + "_config",
        all_files = linker,
        ar_files = driver,
        compiler_files = compiler,
        linker_files = linker,
        dwp_files = empty,
        objcopy_files = empty,
        strip_files = empty,
        supports_param_files = False,
    )
