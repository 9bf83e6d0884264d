"""Failures for want of a header, a library or a package."""

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.rule import Rule, Weight

MISSING_HEADER = r"(?:fatal error: '?|error C1083: [^']{1,60}'|cannot open source file \")"
NOT_THERE = r"(?:'?: No such file|' file not found|\"|': )"
"""The words before and after a header's name, from GCC, Clang, MSVC and EDG."""

_HEADER = r"[\w./\\+-]{1,200}\.(?:h|hh|hpp|hxx|cuh|inc|inl)|[\w/]{1,200}"
INSTALL = (
    "Install its development package (-dev or -devel) where the build runs, or say where it is "
    "with CMAKE_PREFIX_PATH or PKG_CONFIG_PATH."
)
_SUBMODULES = "Run `git submodule update --init --recursive`."

DEPENDENCY_RULES = (
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.ERROR,
        ("error:", "error "),
        (rf"{MISSING_HEADER}(?:Python|pyconfig)\.h{NOT_THERE}",),
        "Python's headers are not installed, or not on the include path.",
        "Install them for the Python that runs the build (python3-dev or python3-devel).",
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.ERROR,
        ("error:", "error "),
        (rf"{MISSING_HEADER}(?P<header>{_HEADER}){NOT_THERE}",),
        "The compiler cannot find the header {header}.",
        INSTALL,
        (
            Alternative(
                Kind.COMPILE_ERROR,
                "The header is the project's own, and is misnamed, not yet generated, in a missing "
                "submodule, or off the include path.",
                f"{_SUBMODULES} Then check the target's include folders and dependencies.",
            ),
        ),
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.ERROR,
        ("not find", "not found", "error:", "error ", "no rule to"),
        (
            r": cannot find -l|unable to find (?:dynamic system )?library",
            r"ld(?:\.\w{1,5})?(?:\.exe)?: cannot find \S{0,300}lib\S{1,80}\.(?:a|so)\b",
            r"(?:No rule to make target|ninja: error:) .(?:/usr|/opt)/\S{1,300}\.(?:so|a|dylib)\b",
            r"mold: .{0,9}library not found",
            r"^ld: (?:library|framework) .{0,200}not found|could not find native static library",
            r"error LNK(?:1104|1181): [^']{1,60}'[^']{1,259}\.lib'",
            r"lld-link: error: could not open '[^']{1,259}\.lib'",
        ),
        "The linker cannot find a library.",
        f"{INSTALL} For the linker alone, use -L or LIBRARY_PATH (MSVC: LIB).",
        (
            Alternative(
                Kind.COMPILE_ERROR,
                "The library is the project's own, and is misnamed or was not built first.",
                "Check the target's libraries and dependencies.",
            ),
        ),
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.ERROR,
        ("not ", "unable to", "error:", "notfound", "can't locate", "exception:", "failed to"),
        (
            r"^Could (?:NOT find \w|not find a (?:package )?configuration file)",
            r"^By not providing \"Find",
            r"^Could not find \w{1,80} using the following (?:names|files)",
            r"^(?:A required package was|The following required packages were) not found",
            r"used in this project, but they are set to NOTFOUND",
            r"ERROR: {1,2}(?:Dependency|Program|(?:C|C\+\+) (?:\w{1,9} ){0,3}(?:library|header))"
            r".{1,200}(?:not found|failed)|ERROR: .{0,60}[Dd]ependency .{0,100}not found",
            r"(?:Package|Library) requirements .{0,400}not met|Invalid version of dependency, need",
            r"[Ss]ystem library .{1,100} required by crate .{1,100} was not found",
            r"Unable to find libclang|Could not find (?:directory of OpenSSL|`protoc`)",
            r"(?:pg_config|mysql_config|gdal-config|geos-config) (?:executable )?not found",
            r"not found using pkg-config|Can ?not find valid pkg-config name",
            r"RequiredDependencyException",
            r"Could not run .{0,200}pkg-config|Failed to run .{0,4}pkg-config",
            r"^Unable to find the requested Boost",
            r"^Found package configuration file.{0,400}NOT FOUND",
            r"^Target .{1,100} links to(?: target \"\w{1,60}::|: \w{1,60}::)",
            r"^Failed to find required Qt",
            r"Can't locate [\w/]{1,100}\.pm in @INC",
            r"error: possibly undefined macro: (?:A[CMX]|PKG|LT)_",
            r"(?i:no (?:BLAS|lapack)/(?:BLAS|lapack) (?:libraries|resources) found)",
            r"ERROR: .{0,40}(?:Python dependency not found|is missing modules: "
            r"|[Mm]odule .{1,60} not found)",
            r"Neither a subproject directory nor",
            r"Automatic wrap-based subproject downloading is disabled",
        ),
        "The build's configuration requires a package that it cannot find in a suitable version.",
        INSTALL,
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.ERROR,
        ("error ", "error:", "not "),
        (
            r"^does not contain a CMakeLists\.txt file",
            r"^add_subdirectory given source .{1,400} not an existing directory",
            r"Subproject exists but has no meson\.build",
            r"[Dd]id you (?:forget to )?run .git submodule",
        ),
        "A folder of the sources is missing or empty, as a submodule is until it is checked out.",
        f"{_SUBMODULES} In an sdist, check that the folder is packed.",
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.ERROR,
        (
            "error:",
            "error ",
            "unable to",
            "not ",
            "nothing provides",
            "notfound",
            "no match",
            "no solution",
            "no install",
            "solv",
            "unmet ",
            "unavailable",
            "unsatisfiable",
        ),
        (
            r"Could not find a version that satisfies|No matching distribution found",
            r"^E: (?:Unable to locate package|Package .{1,100} has no installation candidate)",
            r"^Error: (?:Unable to find a match|No available formula)|unable to select packages",
            r"^(?:\w{0,40}\.){0,3}"
            r"(?:PackagesNotFound|ResolvePackageNotFound|DependencyNeedsBuilding)",
            r"nothing provides \S|does not exist \(perhaps a typo or a missing channel",
            r"^ERROR: unsatisfiable constraints",
            r"^No solution found when resolving|^error: no matching package named",
            r"^error: failed to select a version for|^ERROR:? {1,4}(?:Missing|Unmet) dependencies",
            r"can't be installed because it doesn't have a source distribution or wheel",
            r"Unable to find installation candidates for|version solving failed",
            r"ResolutionImpossible",
            r"Could not solve for environment specs|UnsatisfiableError",
            r"Could not find suitable distribution",
            r"^error: target not found: |^No match for argument: |Failed build dependencies:",
            r"Unmet build dependencies: |packages have unmet dependencies",
            r"^ERROR: Missing prebuilt package",
            r"^ERROR: Package '.{1,200}' not resolved|DistributionNotFound: |BackendUnavailable",
        ),
        "The package manager found no package of that name and version for this system.",
        "Check the name and the version, and that the index or channel has it for this platform "
        "and Python. With apt, run `apt-get update` first.",
        (
            Alternative(
                Kind.DOWNLOAD_FAILED,
                "The index could not be reached.",
                "Look for warnings about the connection above this line.",
            ),
        ),
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.SUSPECT,
        ("no module named", "error:", "not "),
        (
            r"(?:Error|python[\d.]{0,5}(?:\.exe)?): No module named \S",
            r"Unavailable: Cannot import|invalid command 'bdist_wheel'",
        ),
        "Python cannot find a module.",
        "Install it. If the build needs it, list it under build-system.requires in pyproject.toml, "
        "since pip builds in an environment of its own.",
        (
            Alternative(
                Kind.UNKNOWN,
                "The module is the project's own, and is not in the wheel or is hidden by the "
                "source folder.",
                "List the wheel's files, and run from another folder.",
            ),
        ),
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.SUSPECT,
        ("not ", "fail", "error "),
        (
            r"\.so[\d.]{0,20}: cannot open shared object file: No such|Library not loaded: ",
            r"Could not find module '.{1,400}\.dll' \(or one of its dep|cannot load library '",
            r"Error loading shared library .{1,200}: No such|DLL load failed.{0,200}not be found",
        ),
        "A program or a module needs a shared library that the loader cannot find.",
        "Install the library or put its folder on the loader's path. If a wheel needs it, bundle "
        "it with auditwheel, delocate or delvewheel.",
    ),
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.HINT,
        ("not found", "no package", "no such file"),
        (
            r"was not found in the pkg-config search path",
            r"^No package '?\S{1,100} (?:found|available)",
            r"^Package '.{1,100}', required by .{1,100}, not found",
            r"\b(?:pkg-config|swig|bison|flex|m4|perl|protoc|auto(?:re)?conf|automake|aclocal"
            r"|libtoolize|\w{1,20}[-_]config|gperf|makeinfo|msgfmt|doxygen|cython|git|patch|yacc)"
            r"(?:-[\d.]{1,8})?(?:'?: (?:[Cc]ommand )?not found|(?:' failed|\")?: No such file)",
            r"No such file or directory: '(?:pkg-config|swig|protoc|git|\w{1,20}[-_]config)'",
        ),
        "A package or a helper program that the build looked for is not installed.",
        INSTALL,
    ),
)
