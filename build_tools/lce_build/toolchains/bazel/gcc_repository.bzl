"""Presents a target's GCC as a Bazel repository. It is installed only once a build needs it."""

def _gcc_repository_impl(ctx):
    command = ctx.getenv("LCE_INSTALL_GCC")
    if not command:
        fail("LCE_INSTALL_GCC is not set. Build with `lce-build wheel` or `lce-build bazel`.")
    script = ctx.read(ctx.attr._script)
    ctx.report_progress("Installing GCC for " + ctx.attr.target)
    result = ctx.execute(["/bin/sh", "-c", command + " " + ctx.attr.target], timeout = 24 * 3600)
    if result.return_code:
        fail(result.stderr)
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
