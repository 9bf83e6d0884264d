# Linked into a released shared library for Linux, to hide what libc++abi would export. Otherwise
# these would replace libstdc++'s own in the user's program, and on 32-bit Arm break its exceptions.
# A weak reference takes nothing from an archive, and a symbol gets its strictest visibility.
.macro private name
.weak \name
.hidden \name
.endm

private __cxa_end_cleanup
# Every operator new and delete. A size_t is mangled as j or m.
.irp operator, _Znwj, _Znwm, _Znaj, _Znam, _ZdlPv, _ZdlPvj, _ZdlPvm, _ZdaPv, _ZdaPvj, _ZdaPvm
private \operator
private \operator\()RKSt9nothrow_t
private \operator\()St11align_val_t
private \operator\()St11align_val_tRKSt9nothrow_t
.endr
.section .note.GNU-stack, "", %progbits
