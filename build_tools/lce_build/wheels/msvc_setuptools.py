"""A plug-in that has setuptools do for Windows what it does only when its compiler is MSVC."""

import importlib
import inspect
import os
from typing import Any


def adapt(distribution: object) -> None:
    """Makes the compiler class honour `export_symbols`, take resource scripts, and name files."""
    compiler: Any = importlib.import_module("distutils.unixccompiler").UnixCCompiler
    # What pip installs, in a `before_build` command, is for this machine.
    if "LCE_BUILD_CROSS" not in os.environ or ".rc" in compiler.src_extensions:
        return
    link = compiler.link

    def link_with_exports(*arguments: Any, **options: Any) -> Any:
        call = inspect.signature(link).bind(*arguments, **options)
        exports = [f"/EXPORT:{name}" for name in call.arguments.get("export_symbols") or ()]
        call.arguments["extra_postargs"] = [*(call.arguments.get("extra_postargs") or ()), *exports]
        return link(*call.args, **call.kwargs)

    compiler.link = link_with_exports
    compiler.shared_lib_format = compiler.static_lib_format = "%s%s"
    compiler.static_lib_extension, compiler.exe_extension = ".lib", ".exe"
    compiler.src_extensions = [*compiler.src_extensions, ".rc"]
    compiler.out_extensions = property(
        lambda self: {**dict.fromkeys(self.src_extensions, self.obj_extension), ".rc": ".res"}
    )
