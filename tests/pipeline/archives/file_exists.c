// Exits with 0 if its first argument names a file, and with 3 if not. It needs no C library, so
// that zig links it at once.
#if defined(__x86_64__)
__asm__(
    ".globl _start; _start: mov 16(%rsp), %rdi; xor %esi, %esi; mov $21, %eax; syscall\n"
    "shr $62, %rax; mov %rax, %rdi; mov $60, %eax; syscall");
#elif defined(__aarch64__)
__asm__(
    ".globl _start; _start: mov x0, -100; ldr x1, [sp, 16]; mov x2, 0; mov x8, 48; svc 0\n"
    "lsr x0, x0, 62; mov x8, 93; svc 0");
#else
__asm__(
    ".globl _start; _start: ldr r0, [sp, #8]; mov r1, #0; mov r7, #33; svc 0\n"
    "lsr r0, r0, #30; mov r7, #1; svc 0");
#endif
