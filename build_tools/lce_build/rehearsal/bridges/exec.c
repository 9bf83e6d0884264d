// Loaded into every emulated Arm program, so that the Arm programs which it starts are emulated
// too. The kernel's own way, binfmt_misc, would need root. EMULATOR is qemu's command.
// HOST_PRELOAD loads a build of this file into this machine's programs too, such as the shell.
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char** environ;

// Programs for the other CPU could not load this file.
__attribute__((constructor)) static void Hide(void) { unsetenv("LD_PRELOAD"); }

static int IsArm(const char* path) {
  Elf64_Ehdr header;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const ssize_t bytes = read(file, &header, sizeof header);
  close(file);
  return bytes == sizeof header && header.e_ident[EI_MAG0] == ELFMAG0 &&
         header.e_machine == EM_AARCH64;
}

static int RunOnHost(const char* path, char* const arguments[], char* const variables[]) {
  size_t count = 0;
  while (variables[count]) ++count;
  const char* all[count + 2];
  all[0] = HOST_PRELOAD;
  for (size_t i = 0; i <= count; ++i) all[i + 1] = variables[i];
  return syscall(SYS_execve, path, arguments, all);
}

int execve(const char* path, char* const arguments[], char* const variables[]) {
  if (access(path, X_OK) || !IsArm(path)) return RunOnHost(path, arguments, variables);
  const char* const emulator[] = {EMULATOR, "-0", arguments[0], path};
  const size_t leading = sizeof emulator / sizeof *emulator;
  size_t count = 0;
  while (arguments[count]) ++count;
  const char* command[leading + count];
  for (size_t i = 0; i < leading; ++i) command[i] = emulator[i];
  for (size_t i = 0; i < count; ++i) command[leading + i] = arguments[i + 1];
  return syscall(SYS_execve, command[0], command, variables);
}

int execv(const char* path, char* const arguments[]) { return execve(path, arguments, environ); }
