"""Shell scripts that bear a build tool's name, and hold it to the governor's number of commands.

None makes a serial build parallel. A tool that is run by its own path just does as it was told.
"""

_START = """\
#!{shell}
# Written by lce-build. Without a governor, this only runs the tool.
{find_program}
[ -p "${{LCE_BUILD_TOKENS-}}" ] || exec "$lce_program" "$@"
"""

# Each variable has a prefix, as an assignment would change one that the user has exported.
# lce_read takes one word at a time. It keeps the last -j in lce_jobs, and what to pass on in its
# place in lce_kept, which is unset if that is nothing.
_READ_JOBS = """\
lce_jobs= lce_state=
lce_read() {{
  lce_kept=$1
  case $lce_state in
    ended) return ;;
    value) lce_state=; return ;;
    count)
      lce_state=
      case $1 in "" | *[!0-9]*) ;; *) lce_jobs=$1; unset lce_kept; return ;; esac ;;
  esac
  case $1 in
    --) lce_state=ended; return ;;
    -[CEfIoW] | *\\\\) lce_state=value; return ;;
    --jobs) set -- -j ;;
    --jobs=*) set -- "-j${{1#*=}}" ;;
    -*j*) ;;
    *) return ;;
  esac
  case ${{1%%j*}} in -*[!bBdeikLmnpqrRsStvw]*) return ;; esac
  case ${{1#*j}} in
    *[!0-9]* | 0*) return ;;
    "") lce_jobs=any lce_state=count ;;
    *) lce_jobs=${{1#*j}} ;;
  esac
  lce_kept=${{1%%j*}}
  [ "$lce_kept" != - ] || unset lce_kept
}}
"""

# Make leaves a jobserver if it is given -j, and before 4.4 it can only inherit one as open files,
# which Python's subprocess closes.
_MAKE = """\
# $(MAKE) is the name that Make was started by. As a path, it would let a sub-make's -j escape.
lce_make() {{
  [ "${{BASH_VERSION-}}" ] && [ "$(command -v "${{0##*/}}")" = "$0" ] || exec "$lce_program" "$@"
  exec -a "${{0##*/}}" "$lce_program" "$@"
}}
lce_flags="${{MAKEFLAGS-}} "
case $lce_flags in "-- "*) lce_flags=" $lce_flags" ;; esac
lce_options=${{lce_flags%% -- *}}
set -f
case $lce_options in
  *--jobserver-*) ;;  # It is up to the Make above whether this one shares its jobserver.
  *) for lce_word in ${{GNUMAKEFLAGS-}} $lce_options; do lce_read "$lce_word"; done ;;
esac
set +f
lce_state=
for lce_word; do lce_read "$lce_word"; done
case $lce_jobs in "" | 1) lce_make "$@" ;; esac
lce_state=
for lce_word; do
  shift
  lce_read "$lce_word"
  set -- "$@" ${{lce_kept+"$lce_kept"}}
done
lce_ours=$LCE_BUILD_MAKEFLAGS
case $lce_ours in
  *fifo:*) ;;
  *) exec 8<>"$LCE_BUILD_TOKENS" 9>&8; lce_ours="$lce_ours --jobserver-auth=8,9" ;;
esac
lce_flags="$lce_options $lce_ours${{lce_flags#"$lce_options"}}"
export MAKEFLAGS="${{lce_flags% }}"
lce_make "$@"
"""

# A jobserver in MAKEFLAGS would also reach each plain Make that Ninja runs. The last -j wins.
_NINJA = """\
case ${{MAKEFLAGS-}} in *--jobserver-auth=fifo:*) exec "$lce_program" "$@" ;; esac
exec "$lce_program" "-j$LCE_BUILD_COMMANDS" "$@"
"""

# Cargo ignores its own -j if it finds a jobserver.
_CARGO = """\
lce_jobs=${{CARGO_BUILD_JOBS-}}
for lce_word; do lce_read "$lce_word"; done
if [ "$lce_jobs" = 1 ]; then
  unset CARGO_MAKEFLAGS
  case ${{MAKEFLAGS-}} in *--jobserver-*) unset MAKEFLAGS MFLAGS ;; esac
fi
exec "$lce_program" "$@"
"""

TOOL_WRAPPERS = {
    "make": _START + _READ_JOBS + _MAKE,
    "gmake": _START + _READ_JOBS + _MAKE,
    "ninja": _START + _NINJA,
    "cargo": _START + _READ_JOBS + _CARGO,
}
"""Each tool's script, as a template. `find_program` is the code that sets `lce_program`."""
