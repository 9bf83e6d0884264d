"""The repositories of this module. A target's tools are installed only once a build needs them."""

_DEFAULT_PYTHON = "3.12"

def _install(ctx, variable, what, *arguments):
    command = ctx.getenv(variable)
    if not command:
        fail("%s is not set. Build with `lce-build wheel` or `lce-build bazel`." % variable)
    ctx.report_progress("Installing %s for %s" % (what, ctx.attr.target))
    words = ["/bin/sh", "-c", command + ' "$@"', "sh", ctx.attr.target] + list(arguments)
    result = ctx.execute(words, timeout = 24 * 3600)
    if result.return_code:
        fail(result.stderr)

def _gcc_repository_impl(ctx):
    script = ctx.read(ctx.attr._script)
    _install(ctx, "LCE_INSTALL_GCC", "GCC", ctx.getenv("LCE_GLIBC", ""))
    ctx.file("gcc.sh", script)

    # The cache may be pruned.
    for link in ("bin", "runtimes"):
        ctx.watch(ctx.path(link).realpath)

gcc_repository = repository_rule(
    implementation = _gcc_repository_impl,
    attrs = {
        "target": attr.string(mandatory = True),
        "_script": attr.label(default = "//:gcc.sh"),
    },
)

def _python_repository_impl(ctx):
    _install(ctx, "LCE_INSTALL_PYTHON", "Python", ctx.getenv("LCE_PYTHON", _DEFAULT_PYTHON))

python_repository = repository_rule(
    implementation = _python_repository_impl,
    attrs = {"target": attr.string(mandatory = True)},
)

_NATIVE_CC = """\
def _library(**attributes):
    native.cc_library(**attributes)

def _toolchain(**attributes):
    native.cc_toolchain(**attributes)

cc = struct(common = cc_common, ConfigInfo = CcToolchainConfigInfo, library = _library, toolchain = _toolchain)
"""
_RULES_CC = """\
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/toolchains:cc_toolchain.bzl", "cc_toolchain")
load("@rules_cc//cc/toolchains:cc_toolchain_config_info.bzl", "CcToolchainConfigInfo")

cc = struct(common = cc_common, ConfigInfo = CcToolchainConfigInfo, library = cc_library, toolchain = cc_toolchain)
"""
_RULES_PYTHON = """\
load("@rules_python//python/cc:py_cc_toolchain.bzl", "py_cc_toolchain")

rules_python = struct(
    toolchain = py_cc_toolchain,
    toolchain_type = Label("@rules_python//python/cc:toolchain_type"),
    version = %r,
    has_abi3 = %r,
)
"""

def _rule_sets_impl(ctx):
    ctx.file("BUILD.bazel")
    is_native = native.bazel_version.partition(".")[0] in ("7", "8")
    ctx.file("cc.bzl", _NATIVE_CC if is_native else _RULES_CC)

    # Unless a Python was chosen, those of the project's own rules_python stay in force.
    version, text = ctx.getenv("LCE_PYTHON", "").partition("-")[0].rstrip("t"), "rules_python = None"
    if version:
        rules = ctx.path(ctx.attr._rules_python).dirname.get_child("python")
        if rules.get_child("cc", "py_cc_toolchain.bzl").exists:
            has_abi3 = rules.get_child("private", "py_cc_toolchain_rule.bzl")
            text = _RULES_PYTHON % (version, has_abi3.exists and "headers_abi3" in ctx.read(has_abi3))
    ctx.file("python.bzl", text)

rule_sets = repository_rule(
    doc = "Gives one name to what this Bazel and this workspace have of rules_cc and rules_python.",
    implementation = _rule_sets_impl,
    attrs = {"_rules_python": attr.label(default = "@rules_python//:MODULE.bazel")},
)
