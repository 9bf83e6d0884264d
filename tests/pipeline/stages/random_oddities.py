"""Odd roads by which a number, or the project's path, gets into what one source builds.

In every field, $N is the number, $D the oddity's own folder, $P the project's folder, $S the
source's name without `.c`, and $REAL the real compiler. $ROOT holds the project and $OUTSIDE.
"""

from dataclasses import dataclass, field

BEFORE, AFTER = 11, 22

SHELL_FUNCTIONS = f"""
changed() {{ [ $N = {AFTER} ]; }}
put() {{ case $1 in */*) mkdir -p "${{1%/*}}" ;; esac; printf '%b\\n' "$2" >"$1"; }}
header() {{ put "$1" "#define V ${{2:-$N}}"; }}
script() {{ put "$1" "#!/bin/sh\\n$2"; chmod +x "$1"; }}
object() {{ echo "int v = ${{2:-$N}};" | $REAL -fPIC -xc -c - -o "$1"; }}
library() {{ mkdir -p $1; object $1/v.o $2; ar rcD $1/libv.a $1/v.o; rm $1/v.o; }}
"""


@dataclass(frozen=True)
class Oddity:
    setup: str = ""
    """Shell commands that fill $D before each build. They may use SHELL_FUNCTIONS."""
    flags: str = ""
    code: str = ""
    """The top of the source. With the flags, it defines V, which `main` returns."""
    link: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    """A PATH goes in front of the usual one."""
    wrapper: str = ""
    """Shell commands that make the program $W, which stands in for the compiler."""
    launcher: str = ""
    recipe: str = ""
    """Make's commands for the object, in which $COMPILE is the usual one. Only Make has these."""
    needs_gcc: bool = False
    is_plain: bool = False
    """Whether it is so ordinary that it is no excuse for building everything again."""
    shows_path: bool = False
    """Whether a move is sure to change its outputs."""


INCLUDE, EXTERN = "#include <v.h>", "extern int v;\n#define V v"
NUMBER = "echo $N >number"
EITHER = "#if {}\n#define V 1\n#else\n#define V 2\n#endif"
HAS_V = EITHER.format("__has_include(<v.h>)")
APPEARS = "if changed; then header v.h; fi"


def included(setup, flags="-I$D", **rest):
    return Oddity(setup, flags, INCLUDE, **rest)


def header_in(folder, **rest):
    return included(f"header '{folder}/v.h'", f"-I'$D/{folder}'", **rest)


def assembled(setup, directive):
    return Oddity(setup, "-I$D -Wa,-I$D", f'__asm__(".data\\n{directive}\\n.text");\n#define V 0')


def linked(setup, link, **rest):
    return Oddity(setup, code=EXTERN, link=link, **rest)


def searched_by(name):
    setup = f"header {BEFORE}/{name}.h {BEFORE}; header {AFTER}/{name}.h {AFTER}"
    return Oddity(setup, code=f"#include <{name}.h>", variables={name: "$D/$N"})


def written(script):
    return f"cat >$W <<'END'\n{script}\nEND\nchmod +x $W"


def shell(commands, setup="", **rest):
    """A wrapper that runs `commands` before it compiles this source. $here is $D."""
    text = f"""#!/bin/sh
here=${{0%/*}}/..
case "$* " in *"$S.c "*) {commands} ;; esac
exec $REAL "$@\""""
    return Oddity(setup, wrapper=written(text), **rest)


def shell_value(expression, setup="", **rest):
    return shell(f'set -- "$@" "-DV={expression}"', setup, **rest)


def shell_after(commands, setup=NUMBER):
    """A wrapper that runs `commands` once it has made the file $object."""
    find = 'for word; do [ "$last" = -o ] && object=$word; last=$word; done'
    return shell(f'$REAL "$@" || exit; {find}; {commands}; exit', setup, flags="-DV=0")


def shell_variable(name, expression):
    return shell_value(expression, variables={name: "$N"})


def python(expression, setup="", **rest):
    text = f"""#!$PYTHON -IS
import os, sys
here = os.path.dirname(sys.argv[0]) + "/.."
os.execv("$REAL", ["$REAL", *sys.argv[1:], "-DFROM_WRAPPER=%s" % ({expression})])"""
    return Oddity(setup, code="#define V FROM_WRAPPER", wrapper=written(text), **rest)


def compiled(statements, setup="", options="", **rest):
    """A wrapper in C, whose `statements` set `n`."""
    text = f"""char *getenv(const char *);
int atoi(const char *), open(const char *, int, ...), execv(const char *, char **);
int sprintf(char *, const char *, ...);
long read(int, void *, unsigned long);
int main(int count, char **given) {{
  char text[32] = "", *words[99] = {{"$REAL", text}};
  int n;
  {statements}
  sprintf(text, "-DFROM_WRAPPER=%d", n);
  while (--count) words[count + 1] = given[count];
  return execv(words[0], words);
}}"""
    wrapper = f"gcc -xc - -o $W {options} <<'END'\n{text}\nEND"
    return Oddity(setup, code="#define V FROM_WRAPPER", wrapper=wrapper, **rest)


CCACHE = {"CCACHE_DIR": "$D/cache"}
MASQUERADE = {"wrapper": 'ln -s "$(command -v ccache)" $W'}
TWO_HEADERS = f"header {BEFORE}/v.h {BEFORE}; header {AFTER}/v.h {AFTER}"
PRECOMPILE = "$REAL -fPIC -xc-header"

PATHS = {
    **{
        f"folder_{name.strip('._')}": header_in(name, is_plain=True)
        for name in ("terminfo", "gconv", "__pycache__", ".ccache", "locale", "run", "proc", "dev")
    },
    "folder_with_spaces": header_in("two words é", is_plain=True),
    "folder_on_path": header_in("tools", variables={"PATH": "$D/tools"}),
    "appears_on_path": Oddity(APPEARS, "-I$D", HAS_V, variables={"PATH": "$D"}),
    "beside_ccache_dir": header_in("headers", variables=CCACHE),
    "prefixed_by_ccache_dir": header_in("cache-headers", variables=CCACHE),
    "inside_ccache_dir": header_in("cache/headers", variables=CCACHE),
    "source": Oddity(code="#define V $N", is_plain=True),
    "define": Oddity(flags="-DV=$N", is_plain=True),
    "header_vanishes": included("changed || header v.h"),
    "isystem_with_mmd": included("header v.h", "-isystem $D -MMD"),
    "shadow": included("header b/v.h 1; mkdir a; cd a; " + APPEARS, "-I$D/a -I$D/b"),
    "shadow_in_new_folder": included("header b/v.h 1; ! changed || header a/v.h", "-I$D/a -I$D/b"),
    "shadow_beside_includer": included(
        "put a/v.h '#include \"w.h\"'; header b/w.h 1; ! changed || header a/w.h", "-I$D/b -I$D/a"
    ),
    "shadow_of_system_header": Oddity(
        "! changed || header iso646.h", "-I$D", "#include <iso646.h>\n" + EITHER.format("V")
    ),
    "include_next": included("put a/v.h '#include_next <v.h>'; header b/v.h", "-I$D/a -I$D/b"),
    "has_include_appears": Oddity(APPEARS, "-I$D", HAS_V),
    "has_include_vanishes": Oddity("changed || header v.h", "-I$D", HAS_V),
    "has_include_and_includes": Oddity(
        APPEARS, "-I$D", f"#if __has_include(<v.h>)\n{INCLUDE}\n#else\n#define V 0\n#endif"
    ),
    "incbin": assembled(NUMBER, '.incbin \\"number\\"'),
    "incbin_in_pieces": assembled(NUMBER, '.inc" "bin \\"number\\"'),
    "assembler_include": assembled('put v.s ".long $N"', '.include \\"v.s\\"'),
    "response_file": Oddity("put flags -DV=$N", "@$D/flags"),
    "nested_response_file": Oddity("put inner -DV=$N; put flags @$D/inner", "@$D/flags"),
    "preprocessor_response_file": Oddity("put flags -DV=$N", "-Wp,@$D/flags", needs_gcc=True),
    "specs": Oddity('put specs "*cpp:\\n+ -DV=$N\\n"', "-specs=$D/specs", needs_gcc=True),
    "assembler_by_prefix": Oddity(
        "script as 'exec /usr/bin/as --defsym mark=$N \"$@\"'", "-DV=0 -B$D/", needs_gcc=True
    ),
    "forced_include": Oddity("header v.h", "-include $D/v.h"),
    "forced_macros": Oddity("header v.h", "-imacros $D/v.h"),
    "precompiled_input": Oddity(
        f"header v.h; {PRECOMPILE} v.h; header v.h 0", "-fPIC -include $D/v.h", needs_gcc=True
    ),
    "precompiled_appears": included(
        f"header v.h; ! changed || {PRECOMPILE} v.h; header v.h 0", "-fPIC -I$D", needs_gcc=True
    ),
    # No flag makes a precompiled header reproducible, so this build removes it.
    "precompiled_in_build": Oddity(
        "header v.h",
        "-fPIC -include $S.h",
        recipe="$(CC) -fPIC -xc-header -c $D/v.h -o $S.h.gch && $COMPILE && rm $S.h.gch",
    ),
    "depfile_with_phony_rules": included("header v.h", "-I$D -MD -MP"),
    "side_outputs": included("header v.h", "-I$D -fstack-usage -save-temps=obj"),
    "linker_script": linked('put v.ld "v = main + $N;"', "-Wl,$D/v.ld"),
    "linker_script_include": linked(
        'put inner.ld "v = main + $N;"; put v.ld "INCLUDE inner.ld"', "-L$D -Wl,$D/v.ld"
    ),
    "linker_response_file": linked("put flags --defsym=v=main+$N", "-Wl,@$D/flags"),
    "library": linked("library .", "-L$D -lv"),
    "library_shadow": linked("library b 1; ! changed || library a", "-L$D/a -L$D/b -lv"),
    "thin_archive": linked("object v.o; ar rcDT libv.a v.o", "-L$D -lv"),
}
LINKS = {
    "link_to_file": included("header real.h; ln -s real.h v.h"),
    "link_to_folder": included("header real/v.h; ln -s real link", "-I$D/link"),
    "file_link_retargeted": included(f"{TWO_HEADERS}; ln -s $N/v.h v.h"),
    "folder_link_retargeted": included(f"{TWO_HEADERS}; ln -s $N link", "-I$D/link"),
    "chain_retargeted": included(f"{TWO_HEADERS}; ln -s $N b; ln -s b a; ln -s a/v.h v.h"),
    "link_out_of_project": included("header $OUTSIDE/$S/v.h; ln -s $OUTSIDE/$S link", "-I$D/link"),
    "parent_of_link": included(f"{TWO_HEADERS}; mkdir $N/x; ln -s $N/x link", "-I$D/link/.."),
    "dangling_link_mended": Oddity("ln -s w.h v.h; ! changed || header w.h", "-I$D", HAS_V),
    "readlink": shell_value("$(readlink $here/link)", "ln -s $N link"),
    "realpath": python("os.path.realpath(here + '/link')[-2:]", f"{TWO_HEADERS}; ln -s $N link"),
}
VARIABLES = {
    "cpath": searched_by("CPATH"),
    "c_include_path": searched_by("C_INCLUDE_PATH"),
    "library_path": Oddity(
        f"for n in {BEFORE} {AFTER}; do library $n $n; mv $n/libv.a $n/libfar.a; done",
        code=EXTERN,
        link="-lfar",
        variables={"LIBRARY_PATH": "$D/$N"},
    ),
    "ld_run_path": Oddity(flags="-DV=0", variables={"LD_RUN_PATH": "/opt/$N"}),
    "ld_library_path": compiled(
        "extern int v; n = v;",
        f"for n in {BEFORE} {AFTER}; do"
        " mkdir $n; object v.o $n; ld -shared v.o -o $n/libw.so; done",
        f"-L{BEFORE} -lw",
        variables={"LD_LIBRARY_PATH": "$D/$N"},
    ),
    "source_date_epoch": Oddity(
        code="char date[] = __DATE__;\n#define V 0",
        variables={"SOURCE_DATE_EPOCH": "${N}000000"},
        needs_gcc=True,
    ),
    "path_chooses_assembler": Oddity(
        f"for n in {BEFORE} {AFTER}; do"
        " script $n/as 'exec /usr/bin/as \"$@\" --defsym chosen='$n; done",
        "-DV=0",
        variables={"PATH": "$D/$N"},
        needs_gcc=True,
    ),
    "path_chooses_helper": shell_value(
        "$(helper)",
        f'for n in {BEFORE} {AFTER}; do script $n/helper "echo $n"; done',
        variables={"PATH": "$D/$N"},
    ),
    "helper_appears_on_path": shell_value(
        "$(helper)",
        "script b/helper 'echo 1'; ! changed || script a/helper 'echo 2'",
        variables={"PATH": "$D/a:$D/b"},
    ),
    "home": shell_value("${HOME##*/}", "mkdir 11 22", variables={"HOME": "$D/$N"}),
    "file_in_home": shell_value("$(cat ~/.number)", "echo $N >.number", variables={"HOME": "$D"}),
    "lang": shell_value("${LANG##*@}", variables={"LANG": "C.UTF-8@$N"}),
    "cmake_variable": shell_variable("CMAKE_NUMBER", "$CMAKE_NUMBER"),
    "github_sha": shell_variable("GITHUB_SHA", "$GITHUB_SHA"),
    "key_by_name": shell_variable("KEY_BITS", "$KEY_BITS"),
    "pass_by_printenv": shell_variable("PASSES", "$(printenv PASSES)"),
    "auth_by_arithmetic": shell_variable("AUTHORS", "$((AUTHORS + 1))"),
    "token_by_computed_name": shell_variable("MAX_TOKENS", "$(a=MAX_TO; printenv ${a}KENS)"),
    "arithmetic": shell_variable("LEVEL", "$((LEVEL * 2))"),
    "whole_environment": shell_variable("ODD_1", "$(env | sed -n 's/^OD._.=//p')"),
    "variable_appears": shell_value("${ONLY_22:-0}", variables={"ONLY_$N": "1"}),
    "python_computed_name": python("os.environ['depth'.upper()]", variables={"DEPTH": "$N"}),
    "compiled_computed_name": compiled(
        'sprintf(text, "WID%cH", 84 + !count); n = atoi(getenv(text));', variables={"WIDTH": "$N"}
    ),
}
WRAPPERS = {
    "wrapper_edited": shell_value("$N"),
    "wrapper_reads": shell_value("$(cat $here/number)", NUMBER),
    "wrapper_lists": shell_value("$(ls $here/list)", "put list/$N"),
    "wrapper_globs": shell_value("$(cd $here/list; echo *)", "put list/$N"),
    "wrapper_tests_existence": shell_value(f"$([ -e $here/{AFTER} ]; echo $?)", "put $N"),
    "wrapper_tests_kind": shell_value("$([ -d $here/x ]; echo $?)", "changed && put x || mkdir x"),
    "wrapper_tests_mode": shell_value(
        "$([ -x $here/x ]; echo $?)", "put x; ! changed || chmod +x x"
    ),
    "wrapper_reads_mode": shell_value("$(stat -c %a $here/x)", "put x; chmod 6$N x"),
    "wrapper_reads_size": shell_value("$(stat -c %s $here/x)", "truncate -s $N x"),
    "wrapper_appends_to_object": shell_after("cat $here/number >>$object"),
    "wrapper_runs_objcopy": shell_after("objcopy --add-section .odd=$here/number $object"),
    "wrapper_writes_side_file": shell_after("cp $here/number $object.side"),
    "wrapper_writes_far_file": shell_after("cp $here/number $here/copy"),
    "wrapper_appends_to_log": shell_after(
        "echo compiled >>$here/number; cp $here/number $here/log"
    ),
    "wrapper_makes_link": shell_after("ln -s $(cat $here/number) $object.link"),
    "wrapper_makes_folder": shell_after("mkdir $object.$(cat $here/number)"),
    "wrapper_sets_mode": shell_after("chmod 6$(cat $here/number) $object"),
    "wrapper_counts": shell_value(
        "$(read n <$here/number; echo $((n + 1)) | tee $here/number)", NUMBER
    ),
    "wrapper_removes": shell_after("rm $here/$(cat $here/number)", f"{NUMBER}; put 11; put 22"),
    "wrapper_renames": shell_after("mv $here/number $object.number"),
    "python_reads": python("int(open(here + '/number').read())", NUMBER),
    "python_lists": python("os.listdir(here + '/list')[0]", "put list/$N"),
    "compiled_reads": compiled('read(open("$D/number", 0), text, 9); n = atoi(text);', NUMBER),
    "wrapper_reads_input": shell_value("$(cat)", NUMBER, recipe="$COMPILE <$D/number"),
    "wrapper_reads_pipe": shell_value("$(cat)", NUMBER, recipe="cat $D/number | $COMPILE"),
    "wrapper_reads_descriptor": shell_value("$(cat <&7)", NUMBER, recipe="$COMPILE 7<$D/number"),
    "source_from_pipe": Oddity(
        "header v.h", recipe="cat $D/v.h $S.c | $(CC) -xc -c /dev/stdin -o $S.o"
    ),
    "header_from_descriptor": Oddity(
        "header v.h", "-include /dev/fd/7", recipe="$COMPILE 7<$D/v.h"
    ),
    "ccache_launcher": included("header v.h", variables=CCACHE, launcher="ccache"),
    "ccache_masquerade": included("header v.h", variables=CCACHE, **MASQUERADE),
    "ccache_compiler": Oddity(
        f"for n in {BEFORE} {AFTER}; do script $n/cc 'exec $REAL \"$@\" -DCHOSEN='$n; done",
        code="#define V CHOSEN",
        variables={**CCACHE, "CCACHE_COMPILER": "$D/$N/cc"},
        **MASQUERADE,
    ),
}


def placed(value, flags="", top="", **rest):
    """A source whose V depends on the path of a header in the project."""
    code = f"{top}\n#include <$S.h>\n#define V where()"
    setup = f"put $P/include/$S.h 'static long where(void) {{ return (long)({value}); }}'"
    return Oddity(setup, f"-I$P/include {flags}", code, **{"shows_path": True, **rest})


WIDEN = "#define JOIN(a, b) a##b\n#define WIDE(text) JOIN(L, text)"
# The last letter but one of the project's folder, which every move changes.
LETTER = '__FILE__[sizeof __FILE__ - sizeof "/include/$S.h" - 2]'
SEEDED = "-frandom-seed=1"

MOVES = {
    "file_macro": placed("__FILE__"),
    "wide_file_macro": placed("WIDE(__FILE__)", top=WIDEN),
    "size_of_file_macro": placed("sizeof __FILE__", shows_path=False),
    "folded_file_macro": placed(LETTER, "-O2"),
    "pasted_file_macro": placed("JOIN(__FI, LE__)", top=WIDEN),
    "builtin_file": placed("__builtin_FILE()"),
    "folded_builtin_file": placed("__builtin_strlen(__builtin_FILE())", "-O2", shows_path=False),
    "assertion": placed("assert(v), 0", "-UNDEBUG", "#include <assert.h>\nint v;"),
    "debug": placed("0", "-g"),
    "compressed_debug": placed("0", "-g -gz"),
    "split_debug": placed("0", "-g -gsplit-dwarf"),
    "recorded_switches": placed("0", "-frecord-gcc-switches", shows_path=False),
    "lto": placed("__FILE__", f"-flto {SEEDED}", link=f"-flto {SEEDED}", needs_gcc=True),
    "lto_with_map": placed(
        "__FILE__",
        f"-flto {SEEDED} -fdebug-prefix-map=$P=.",
        link=f"-flto {SEEDED}",
        needs_gcc=True,
    ),
    "coverage": placed("0", f"--coverage {SEEDED}", link="--coverage", needs_gcc=True),
    "sanitizer": placed(
        "v + v", "-fsanitize=undefined", "int v;", link="-fsanitize=undefined", needs_gcc=True
    ),
    "map_of_all": placed("__FILE__", "-g -ffile-prefix-map=$P=.", shows_path=False),
    "map_of_macros": placed("__FILE__", "-g -fmacro-prefix-map=$P=."),
    "map_of_debug": placed("__FILE__", "-g -fdebug-prefix-map=$P=."),
    "map_of_part": placed("__FILE__", "-g -ffile-prefix-map=$P/include=."),
    "map_of_parent": placed("WIDE(__FILE__)", "-g -gz -ffile-prefix-map=$ROOT=.", WIDEN),
    "map_to_itself": placed("WIDE(__FILE__)", "-ffile-prefix-map=$P=$P/x", WIDEN),
    "moved_depfile": placed("0", "-MD -MP"),
    "rpath": placed("0", link="-Wl,-rpath,$P/lib"),
    "link_map": placed("0", link="-L$P -Wl,-Map=$P/$S.map,-rpath,$P"),
    "path_in_define": placed(
        "TEXT(ROOT)", "-DROOT=$P", "#define Q(x) L## #x\n#define TEXT(x) Q(x)"
    ),
    "wrapper_hashes_folder": shell_value("$(pwd | cksum | cut -c-6)", shows_path=True),
    "python_hashes_folder": python("sum(os.getcwdb())", shows_path=True),
}
ODDITIES = {**PATHS, **LINKS, **VARIABLES, **WRAPPERS, **MOVES}
