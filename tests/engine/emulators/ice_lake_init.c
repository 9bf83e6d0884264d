// The guest's process 1: runs one command and reports on it over the parallel port.
//
// The report is a series of records: a kind byte, a 32-bit length and that many bytes. Any failure
// here ends process 1, which panics the kernel and leaves the report without its status record.

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/io.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { kStdout = 'o', kStderr = 'e', kWaitStatus = 's' };
enum { kDataPort = 0x378, kControlPort = 0x37a, kStrobe = 0x01, kPrinterSelected = 0x0c };

static int Check(int result, const char* what) {
  if (result < 0) err(1, "%s", what);
  return result;
}

// Reads NUL-terminated strings into a NULL-terminated array.
static char** ReadStrings(const char* path) {
  FILE* file = fopen(path, "re");
  if (!file) err(1, "%s", path);
  char** strings = NULL;
  for (size_t count = 0;; ++count) {
    strings = realloc(strings, (count + 1) * sizeof *strings);
    if (!strings) err(1, "realloc");
    strings[count] = NULL;
    size_t capacity = 0;
    if (getdelim(&strings[count], &capacity, '\0', file) < 0) {
      strings[count] = NULL;
      return strings;
    }
  }
}

// Bochs paces a serial port at its baud rate, but takes parallel port bytes at once.
static void SendBytes(const void* data, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    outb(((const uint8_t*)data)[i], kDataPort);
    outb(kPrinterSelected | kStrobe, kControlPort);
    outb(kPrinterSelected, kControlPort);
  }
}

static void Send(char kind, const void* data, uint32_t size) {
  SendBytes(&kind, 1);
  SendBytes(&size, sizeof size);
  SendBytes(data, size);
}

// The panic that follows an exit would cut the error message short.
static void DrainConsole(void) { tcdrain(STDERR_FILENO); }

static pid_t Spawn(int out, int error) {
  char** command = ReadStrings("/.job/command");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, error, STDERR_FILENO);
  pid_t child;
  int failure = posix_spawn(&child, command[0], &actions, NULL, command, ReadStrings("/.job/env"));
  if (failure) errx(1, "cannot start %s: %s", command[0], strerror(failure));
  return child;
}

// Forwards both pipes until their last writers have closed them.
static void Relay(int out, int error) {
  struct pollfd pipes[] = {{.fd = out, .events = POLLIN}, {.fd = error, .events = POLLIN}};
  while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
    Check(poll(pipes, 2, -1), "poll");
    for (int i = 0; i < 2; ++i) {
      if (!pipes[i].revents) continue;
      char buffer[4096];
      int size = Check(read(pipes[i].fd, buffer, sizeof buffer), "read");
      if (size == 0) {
        pipes[i].fd = -1;
      } else {
        Send(i == 0 ? kStdout : kStderr, buffer, size);
      }
    }
  }
}

int main(void) {
  atexit(DrainConsole);
  Check(mount("dev", "/dev", "devtmpfs", 0, NULL), "mounting /dev");
  Check(mount("proc", "/proc", "proc", 0, NULL), "mounting /proc");
  Check(mount("sys", "/sys", "sysfs", 0, NULL), "mounting /sys");
  Check(chdir(ReadStrings("/.job/cwd")[0]), "chdir");
  Check(ioperm(kDataPort, 3, 1), "ioperm");

  int out[2], error[2];
  Check(pipe2(out, O_CLOEXEC), "pipe");
  Check(pipe2(error, O_CLOEXEC), "pipe");
  pid_t child = Spawn(out[1], error[1]);
  close(out[1]);
  close(error[1]);
  Relay(out[0], error[0]);

  int status;
  Check(waitpid(child, &status, 0), "waitpid");
  Send(kWaitStatus, &status, sizeof status);
  return reboot(RB_AUTOBOOT);
}
