"""A C++ toolchain with a manylinux GCC and GNU ld, declared in the repository that holds them."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load(
    "@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl",
    "env_entry",
    "env_set",
    "feature",
    "flag_group",
    "flag_set",
    "tool_path",
    "with_feature_set",
)
load("@rule_sets//:cc.bzl", "cc")
load(":targets.bzl", "COMPILE_FLAGS", "RELEASE_COMPILE_FLAGS", "RELEASE_LINK_FLAGS")

_C = [ACTION_NAMES.c_compile, ACTION_NAMES.assemble, ACTION_NAMES.preprocess_assemble]
_CXX = [ACTION_NAMES.cpp_compile, ACTION_NAMES.linkstamp_compile]
_LINK = [
    ACTION_NAMES.cpp_link_executable,
    ACTION_NAMES.cpp_link_dynamic_library,
    ACTION_NAMES.cpp_link_nodeps_dynamic_library,
]
_RELATIVE_PATHS = ["-no-canonical-prefixes", "-fno-canonical-system-headers"]

def _flags(actions, flags, **condition):
    return flag_set(actions = actions, flag_groups = [flag_group(flags = flags)], **condition)

def _variables(actions, **values):
    return env_set(actions = actions, env_entries = [env_entry(*item) for item in values.items()])

def _gcc_config_impl(ctx):
    triple = ctx.attr.triple
    gcc = feature(
        name = "default_compile_flags",  # Bazel puts this feature ahead of a rule's own flags.
        enabled = True,
        env_sets = [
            _variables(actions, GCC_TRIPLE = triple, GCC_PROGRAM = program)
            for actions, program in [
                (_C, "gcc"),
                (_CXX + _LINK, "g++"),
                ([ACTION_NAMES.cpp_link_static_library], "gcc-ar"),
            ]
        ],
        flag_sets = [
            _flags(_C + _CXX, COMPILE_FLAGS + RELEASE_COMPILE_FLAGS + _RELATIVE_PATHS),
            _flags([ACTION_NAMES.c_compile], ctx.attr.c_flags),
            _flags(_CXX, ctx.attr.cxx_flags + ["-std=c++17"]),
            _flags(_LINK, RELEASE_LINK_FLAGS + ["-Wl,--gc-sections"]),
            _flags(
                _LINK,
                ["-static-libstdc++"],
                with_features = [with_feature_set(not_features = ["lce_release"])],
            ),
        ],
    )

    # lce-build turns this on for a wheel, into which it then copies the shared runtimes.
    release = feature(
        name = "lce_release",
        env_sets = [_variables(_C + _CXX + _LINK, GCC_RELEASE = "1")],
    )

    # Bazel wants a path for each of these, though no action here runs them.
    unused = ["cpp", "ld", "nm", "objdump", "strip"]
    return cc.common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = triple,
        target_system_name = triple,
        target_cpu = triple.partition("-")[0],
        target_libc = "glibc",
        compiler = "gcc",
        features = [gcc, release],
        tool_paths = [tool_path("gcc", "gcc.sh"), tool_path("ar", "gcc.sh")] +
                     [tool_path(name, "/bin/false") for name in unused],
    )

_gcc_config = rule(
    implementation = _gcc_config_impl,
    attrs = {
        "c_flags": attr.string_list(),
        "cxx_flags": attr.string_list(),
        "triple": attr.string(mandatory = True),
    },
    provides = [cc.ConfigInfo],
)

def gcc_toolchain(name, triple, c_flags, cxx_flags):
    """Declares the toolchain `name`.

    No file that it lists holds the cache's path, so any machine can share its results.

    Args:
      name: The name of the cc_toolchain.
      triple: The prefix of GCC's programs.
      c_flags: The defaults for C.
      cxx_flags: The defaults for C++.
    """

    def files(group, patterns, more = []):
        found = native.glob([each.format(triple = triple) for each in patterns], allow_empty = True)
        native.filegroup(name = group, srcs = found + more)

    files("empty", [])
    files("driver", [
        "gcc.sh",
        "*.specs",
        "runtimes/specs",
        "bin/{triple}-g++",
        "bin/{triple}-gcc",
        "binutils/as",
        "lib/libzstd.so.1",
    ])
    files("compiler", [
        "libexec/gcc/{triple}/*/cc1*",
        "lib/gcc/{triple}/*/include/**",
        "lib/gcc/{triple}/*/include-fixed/**",
        "{triple}/sysroot/usr/include/**",
    ], [":driver"])
    files("archiver", [
        "binutils/ar",
        "binutils/ld",
        "bin/{triple}-gcc-ar",
        "libexec/gcc/{triple}/*/liblto_plugin.so",
    ], [":driver"])
    files("linker_files", [
        "libexec/gcc/{triple}/*/collect2",
        "libexec/gcc/{triple}/*/lto*",
        "lib/gcc/{triple}/*/*.o",
        "lib/gcc/{triple}/*/lib*",
        "runtimes/lib*",
        "{triple}/sysroot/lib64/*",
        "{triple}/sysroot/usr/lib64/*",
        "{triple}/sysroot/lib/*",
        "{triple}/sysroot/usr/lib/*",
    ], [":archiver"])
    files("all", [], [":compiler", ":linker_files"])

    _gcc_config(name = "config", c_flags = c_flags, cxx_flags = cxx_flags, triple = triple)
    cc.toolchain(
        name = name,
        toolchain_config = ":config",
        all_files = ":all",
        ar_files = ":archiver",
        as_files = ":compiler",
        compiler_files = ":compiler",
        linker_files = ":linker_files",
        dwp_files = ":empty",
        objcopy_files = ":empty",
        strip_files = ":empty",
        supports_param_files = False,
        visibility = ["//visibility:public"],
    )
