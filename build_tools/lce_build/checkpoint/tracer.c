// Runs a command, and reports each file that it uses: `tracer REPORT [NAME[=VALUE]]... -- COMMAND`.
//
// Each NAME is first removed from the environment, or set. Linux then shows this program every
// system call that is not known to be harmless, before making it (seccomp_unotify(2)). That needs
// no privilege, and unlike LD_PRELOAD it also sees static programs. tracing.py reads REPORT.
//
// A process can have only one such listener. So a tracer within another asks that one to keep a
// separate list for its process group.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "system_calls.h"

// Modes of faccessat() that the kernel refuses, with which an inner tracer calls the outer one.
enum { kBegin = 0x1ce0, kEnd = 0x1ce8 };
enum { kBuckets = 1 << 12, kPage = 4096 };

typedef struct Entry {
  struct Entry *next, *next_in_bucket;
  int does;
  char* before;
  char name[];
} Entry;

typedef struct Scope {
  struct Scope* next;
  pid_t group;
  Entry *first, **last, *buckets[kBuckets];
} Scope;

static Scope whole = {.last = &whole.first};  // The inner scopes follow it.

static void* Checked(void* block) {
  if (!block) abort();
  return block;
}

// Describes a file by its status, or a folder that is being listed by its entries.
static char* Describe(const char* path, int does) {
  char* text;
  size_t size;
  FILE* stream = Checked(open_memstream(&text, &size));
  struct stat status;
  DIR* folder;
  if (does == kListed && (folder = opendir(path))) {
    for (struct dirent* entry; (entry = readdir(folder));) {
      fprintf(stream, "%c%s/", entry->d_type == DT_DIR ? 'd' : '-', entry->d_name);
    }
    closedir(folder);
  } else if (does != kRemark && !stat(path, &status)) {
    fprintf(stream, "%u", status.st_mode);
    if (S_ISREG(status.st_mode)) {
      fprintf(stream, " %llu %lld %lld", (unsigned long long)status.st_ino,
              (long long)status.st_size,
              status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec);
    }
  }
  fclose(stream);
  return text;
}

static void AddTo(Scope* scope, const char* name, int does) {
  unsigned hash = 0;
  for (const char* at = name; *at; ++at) hash = hash * 31 + *at;
  Entry **bucket = &scope->buckets[hash % kBuckets], *entry = *bucket;
  while (entry && (strcmp(entry->name, name) || (entry->does == kListed) != (does == kListed))) {
    entry = entry->next_in_bucket;
  }
  if (!entry) {
    entry = Checked(calloc(1, sizeof *entry + strlen(name) + 1));
    entry->before = Describe(strcpy(entry->name, name), does);
    entry->next_in_bucket = *bucket;
    *bucket = *scope->last = entry;
    scope->last = &entry->next;
  }
  // What it finds of its own writing is no input.
  entry->does |= entry->does & kWrote ? does & ~(kRead | kLooked) : does;
}

static Scope** InnerScopeOf(pid_t pid) {
  const pid_t group = whole.next ? getpgid(pid) : 0;
  Scope** scope = &whole.next;
  while (*scope && (*scope)->group != group) scope = &(*scope)->next;
  return scope;
}

static void Add(pid_t pid, const char* name, int does) {
  Scope* inner = *InnerScopeOf(pid);
  if (inner) AddTo(inner, name, does);
  // A whole build's list is of no use after a remark, and Bazel's sandboxes would make it endless.
  static int has_remark, is_outer;
  if (!has_remark || !is_outer) AddTo(&whole, name, does);
  has_remark |= does == kRemark;
  is_outer |= inner != NULL;
}

static int Write(const Scope* scope, const char* report, const char* mode, int is_last) {
  FILE* file = fopen(report, mode);
  if (!file) return 0;
  for (const Entry* entry = scope->first; entry; entry = entry->next) {
    fprintf(file, "%d%c%s%c%s%c", entry->does, 0, entry->before, 0, entry->name, 0);
  }
  if (is_last && !ferror(file)) fputs("end", file);
  return !(ferror(file) | fclose(file));
}

// Copies up to `size` bytes of another process's memory, and ends them with a zero byte.
static ssize_t Peek(pid_t pid, __u64 address, void* buffer, size_t size) {
  const size_t rest = kPage - address % kPage, first = size < rest ? size : rest;
  const struct iovec local = {buffer, size};
  const struct iovec remote[] = {{(void*)address, first}, {(char*)address + first, size - first}};
  const ssize_t count = process_vm_readv(pid, &local, 1, remote, 2, 0);
  ((char*)buffer)[count < 0 ? 0 : count] = 0;
  return count;
}

static int PeekText(pid_t pid, __u64 address, char* text) {
  const ssize_t count = Peek(pid, address, text, 255);  // Most are short.
  return count > 0 && (strlen(text) < (size_t)count || Peek(pid, address, text, PATH_MAX) > 0);
}

static int MeaningOf(__u64 flags) {
  if (flags & (O_PATH | O_DIRECTORY)) return kLooked;
  if (flags & O_APPEND) return (flags & O_ACCMODE) == O_WRONLY ? kAppended : kAppended | kRead;
  if (flags & O_TRUNC) return kWrote;
  return flags & (O_ACCMODE | O_CREAT) ? kRead | kWrote : kRead;
}

// A compiler learns of the CPU from an instruction, which no system call shows.
static void NoteTuning(pid_t pid, __u64 arguments) {
  char word[PATH_MAX + 1];
  for (__u64 address[2]; Peek(pid, arguments, address, 8) == 8 && *address; arguments += 8) {
    if (Peek(pid, *address, word, 32) > 0 && strstr(word, "=native")) {
      Add(pid, "/proc/cpuinfo", kRead);
    }
  }
}

// Returns 0 if the call's arguments cannot be read.
static int Note(pid_t pid, const __u64* arguments, const Call* call) {
  char name[PATH_MAX + 1] = "", path[2 * PATH_MAX + 2], link[64];
  int does = call->does;
  if (call->path != kNone && arguments[call->path]) {
    if (does == kConnect) {
      const size_t start = offsetof(struct sockaddr_un, sun_path);
      const size_t size = (socklen_t)arguments[2] - start;
      if (size > PATH_MAX || Peek(pid, arguments[1] + start, name, size) < 0 || !*name) return 0;
      does = kRead;
    } else if (!PeekText(pid, arguments[call->path], name)) {
      return 0;
    }
  }
  if (does == kLooked && !*name) return 1;  // Only fstat().
  __u64 flags[2] = {does == kOpen || does == kOpenHow ? arguments[call->path + 1] : 0};
  if (does == kOpenHow && Peek(pid, *flags, flags, 8) != 8) return 0;
  if (does == kOpen || does == kOpenHow) does = MeaningOf(*flags);
  if (does & kRan) NoteTuning(pid, arguments[call->path + 1]);
  if (*name == '/') return Add(pid, name, does), 1;

  const int folder = call->folder == kNone ? AT_FDCWD : (int)arguments[call->folder];
  snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/%d/cwd" : "/proc/%d/fd/%d", pid, folder);
  const ssize_t size = readlink(link, path, PATH_MAX);
  if (size < 0) return 0;
  sprintf(path + size, *name ? "/%s" : "%s", name);
  if (*path == '/') Add(pid, path, does);  // Or it is a pipe.
  return 1;
}

// Begins or ends an inner tracer's scope. Returns an error number.
static int Assist(pid_t pid, __u64 report, int request) {
  char path[PATH_MAX + 1];
  Scope **place = InnerScopeOf(pid), *scope = *place;
  const int is_written = request == kEnd && scope && PeekText(pid, report, path) &&
                         Write(scope, path, "w", /*is_last=*/0);
  if (scope) {
    for (Entry *entry = scope->first, *next; entry; entry = next) {
      next = entry->next;
      free(entry->before);
      free(entry);
    }
    *place = scope->next;
    free(scope);
  }
  if (request == kEnd) return is_written ? 0 : EIO;
  scope = Checked(calloc(1, sizeof *scope));
  scope->next = whole.next;
  scope->group = getpgid(pid);
  scope->last = &scope->first;
  whole.next = scope;
  return 0;
}

static void Observe(pid_t pid, const struct seccomp_data* data) {
  int is_known = 0;
  for (size_t i = 0; data->arch == kArchitecture && i < sizeof kCalls / sizeof *kCalls; ++i) {
    if (kCalls[i].number != data->nr) continue;
    is_known = 1;
    if (kCalls[i].does == kSocket) {
      if ((int)data->args[0] != AF_UNIX) Add(pid, "it uses the network", kRemark);
    } else if (kCalls[i].does == kRegroup) {
      Scope* inner = *InnerScopeOf(pid);
      if (inner) AddTo(inner, "it leaves its process group", kRemark);
    } else if (!Note(pid, data->args, &kCalls[i])) {
      Add(pid, "one of its system calls could not be read", kRemark);
    }
  }
  if (is_known) return;
  char remark[64];
  snprintf(remark, sizeof remark, "it makes system call %d, whose effect is unknown", data->nr);
  Add(pid, remark, kRemark);
}

static void Answer(int listener) {
  struct seccomp_notif notice = {0};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice)) return;  // Its process was killed.
  struct seccomp_notif_resp answer = {.id = notice.id};
  const int request = notice.data.nr == SYS_faccessat ? (int)notice.data.args[2] : 0;
  if (request == kBegin || request == kEnd) {
    answer.error = -Assist(notice.pid, notice.data.args[1], request);
  } else if (notice.data.nr == kIoUringSetup) {
    answer.error = -ENOSYS;  // It would open files unseen. CMake does without, as in a container.
  } else {
    Observe(notice.pid, &notice.data);
    answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  }
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

// Returns the file from which to read this process's calls, and those of all that it starts.
static int InstallFilter(void) {
  enum { kNumbers = 512 };
  char is_harmless[kNumbers] = {0};
  for (size_t i = 0; i < sizeof kHarmless / sizeof *kHarmless; ++i) is_harmless[kHarmless[i]] = 1;
  const struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  const struct sock_filter notify = BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF);
  struct sock_filter code[2 * kNumbers + 5] = {
      BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, kArchitecture, 1, 0), notify,
      BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr))};
  struct sock_fprog program = {4, code};
  for (int end = 1; end < kNumbers; ++end) {  // One test for each run of numbers.
    if (is_harmless[end] == is_harmless[end - 1]) continue;
    code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE, end, 1, 0);
    code[program.len++] = is_harmless[end - 1] ? allow : notify;
  }
  code[program.len++] = notify;
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
  const int killable_wait = 1 << 5;  // From Linux 5.19 on, no signal makes a call fail with EINTR.
  const int listener =
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | killable_wait, &program);
  return listener >= 0 ? listener : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

// Starts the command, and returns its listener, or -1 if it has none.
static int Start(char** command, int is_inner, const sigset_t* mask, pid_t* pid) {
  int ends[2], listener = -1;
  char byte = 0;
  _Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof listener)] = {0};
  struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                           .msg_iovlen = 1,
                           .msg_control = space,
                           .msg_controllen = sizeof space};
  struct cmsghdr* header = (struct cmsghdr*)space;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (*pid = fork()) < 0) {
    perror("lce-build: cannot start a command");
    exit(127);
  }
  if (!*pid) {
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (!is_inner && (listener = InstallFilter()) >= 0) {
      header->cmsg_len = CMSG_LEN(sizeof listener);
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      memcpy(CMSG_DATA(header), &listener, sizeof listener);
      sendmsg(ends[1], &message, 0);
    }
    execvp(*command, command);
    perror(*command);
    _exit(127);
  }
  close(ends[1]);
  if (recvmsg(ends[0], &message, 0) == 1) memcpy(&listener, CMSG_DATA(header), sizeof listener);
  close(ends[0]);
  return listener;
}

// What passes through a file that is open already is not seen.
static void NoteOpenFiles(void) {
  DIR* folder = Checked(opendir("/proc/self/fd"));
  for (struct dirent* entry; (entry = readdir(folder));) {
    const int file = atoi(entry->d_name);
    if (*entry->d_name == '.' || file == 1 || file == 2 || file == dirfd(folder)) continue;
    struct pollfd state = {file, POLLIN, 0};
    struct stat status;
    const int has_ended = poll(&state, 1, 0) == 1 && state.revents == POLLHUP;
    if (has_ended || (!file && !fstat(file, &status) && S_ISCHR(status.st_mode))) continue;
    char remark[64];
    snprintf(remark, sizeof remark, "it is handed the open file %d", file);
    AddTo(&whole, remark, kRemark);
  }
  closedir(folder);
}

// Answers until the command has ended, and returns its status.
static int Serve(int listener, pid_t command) {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  struct pollfd files[] = {{listener, POLLIN, 0}, {signalfd(-1, &children, 0), POLLIN, 0}};
  ioctl(listener, _IOW('!', 4, __u64), 1);  // Faster wake-ups, from Linux 6.6 on.
  for (;;) {
    if (poll(files, 2, -1) < 0) continue;
    if (files[0].revents & POLLIN) Answer(listener);
    if (files[0].revents & POLLHUP) files[0].fd = -1;
    if (!files[1].revents) continue;
    (void)!read(files[1].fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == command) return status;
    }
  }
}

// Goes on answering in the background, or each call of a daemon would fail.
static void ServeDaemons(int listener) {
  if (listener < 0 || fork()) return;
  setsid();
  for (int file = 0; file < listener; ++file) close(file);
  struct pollfd state = {listener, POLLIN, 0};
  while (poll(&state, 1, -1) < 0 || state.revents == POLLIN) Answer(listener);
  _exit(0);
}

int main(int count, char** words) {
  if (count < 4) return 2;
  const char* report = words[1];
  for (words += 2; *words && strcmp(*words, "--"); ++words) {
    strchr(*words, '=') ? putenv(*words) : unsetenv(*words);
  }
  if (!*words || !*++words) return 2;
  sigset_t blocked, mask;
  sigemptyset(&blocked);
  const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};  // It needs answers to tidy up.
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; ++i) sigaddset(&blocked, numbers[i]);
  sigprocmask(SIG_BLOCK, &blocked, &mask);
  prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  NoteOpenFiles();

  const int is_inner = getpgid(0) == getpid() && !syscall(SYS_faccessat, AT_FDCWD, report, kBegin);
  pid_t command, other;
  const int listener = Start(words, is_inner, &mask, &command), status = Serve(listener, command);
  do other = waitpid(-1, NULL, WNOHANG);
  while (other > 0);
  if (!other) AddTo(&whole, "it leaves a process running", kRemark);
  if (is_inner ? !syscall(SYS_faccessat, AT_FDCWD, report, kEnd) : listener >= 0) {
    Write(&whole, report, is_inner ? "a" : "w", /*is_last=*/1);
  }
  if (!other) ServeDaemons(listener);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
