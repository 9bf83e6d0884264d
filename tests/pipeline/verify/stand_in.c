// A library, or with PROGRAM a program, that needs no C library, so that zig links it at once.
// FAULT is a statement that runs first.
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
int DllMainCRTStartup(void) { return 1; }
#else
#define EXPORT __attribute__((visibility("default")))
#endif

#ifdef EXTRA_EXPORT
EXPORT int leaked(void) { return 0; }
#endif

EXPORT int twice(int x, int fast) {
  FAULT;
  return 2 * x;
}

#ifdef PROGRAM
void ExitProcess(int code);

// The exit code is the answer.
void _start(void) {
  const long answer = twice(21, 0);
#if defined(_WIN32)
  ExitProcess(answer);
#elif defined(__x86_64__)
  __asm__ volatile("syscall" : : "a"(60), "D"(answer));
#elif defined(__aarch64__)
  __asm__ volatile("mov x0, %0; mov x8, 93; svc 0" : : "r"(answer) : "x0", "x8");
#else
  __asm__ volatile("mov r0, %0; mov r7, 1; svc 0" : : "r"(answer) : "r0", "r7");
#endif
}
#endif
