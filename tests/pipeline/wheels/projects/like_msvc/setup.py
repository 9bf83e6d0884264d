from setuptools import Extension, setup

module = Extension(
    "probes._module",
    ["module.c", "module.rc", "probes.c", "apart.c"],
    extra_compile_args=["/fp:fast", "/arch:AVX2", "/DANSWER=42", "/J", "/openmp"],
    extra_link_args=["/DEF:more.def", "/EXPORT:by_option", "/WHOLEARCHIVE:plugins.lib"],
    export_symbols=["by_setuptools"],
)
setup(packages=["probes"], libraries=[("plugins", {"sources": ["plugin.c"]})], ext_modules=[module])
