// The few functions of glibc that Debian's static libraries call, and that musl lacks.
#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#define WITH_ARGUMENTS_AFTER(last, statement) \
  va_list arguments;                          \
  va_start(arguments, last);                  \
  statement;                                  \
  va_end(arguments)

#ifdef __x86_64__
#define JUMP "jmp "
#else
#define JUMP "b "
#endif
// Defines glibc's name for a function that musl has with the same arguments.
#define ALIAS(name, own) \
  __asm__(".text\n.p2align 2\n.globl " #name "\n.hidden " #name "\n" #name ": " JUMP #own)

ALIAS(__longjmp_chk, longjmp);
ALIAS(fcntl64, fcntl);
ALIAS(fopen64, fopen);
ALIAS(fstat64, fstat);
ALIAS(ftruncate64, ftruncate);
ALIAS(lseek64, lseek);
ALIAS(lstat64, lstat);
ALIAS(mmap64, mmap);
ALIAS(open64, open);
ALIAS(pread64, pread);
ALIAS(pwrite64, pwrite);
ALIAS(stat64, stat);

int __vfprintf_chk(FILE* file, int flag, const char* format, va_list arguments) {
  return vfprintf(file, format, arguments);
}

int __fprintf_chk(FILE* file, int flag, const char* format, ...) {
  WITH_ARGUMENTS_AFTER(format, int count = vfprintf(file, format, arguments));
  return count;
}

int __vsnprintf_chk(char* text, size_t size, int flag, size_t room, const char* format,
                    va_list arguments) {
  return vsnprintf(text, size, format, arguments);
}

int __snprintf_chk(char* text, size_t size, int flag, size_t room, const char* format, ...) {
  WITH_ARGUMENTS_AFTER(format, int count = vsnprintf(text, size, format, arguments));
  return count;
}

void __syslog_chk(int priority, int flag, const char* format, ...) {
  WITH_ARGUMENTS_AFTER(format, vsyslog(priority, format, arguments));
}

int __sprintf_chk(char* text, int flag, size_t room, const char* format, ...) {
  WITH_ARGUMENTS_AFTER(format, int count = vsnprintf(text, room, format, arguments));
  return count;
}

long __fdelt_chk(long file) { return file / (8 * sizeof(long)); }

// OpenSSL takes this failure to mean that it cannot run asynchronous jobs.
int getcontext(void* context) { return -1; }
int setcontext(const void* context) { return -1; }
void makecontext(void* context, void (*function)(void), int count, ...) {}
