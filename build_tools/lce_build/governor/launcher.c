// launcher.py in C, which starts some thirty times faster. That file describes the protocol.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

extern char** environ;

enum { kInterrupted = 130, kHeaderBytes = 4, kMostHeldBytes = 8 << 20, kGraceMilliseconds = 500 };
enum { kClosingMilliseconds = 250 };

typedef struct {
  char* data;
  size_t size;
} Bytes;

// Each field also ends in a zero byte, and `texts` in a null pointer.
typedef struct {
  char** texts;
  size_t* sizes;
  size_t count;
} Message;

static int governor, signals[2], pipes[2] = {-1, -1}, quitting, holds_all = 1;
static Bytes received, held[2];

static void* Resize(void* block, size_t size) {
  if (!(block = realloc(block, size + 1))) abort();
  return block;
}

static void Append(Bytes* bytes, const void* data, size_t size) {
  bytes->data = Resize(bytes->data, bytes->size + size);
  if (size) memcpy(bytes->data + bytes->size, data, size);
  bytes->size += size;
}

static void AppendField(Bytes* bytes, const void* data, size_t size) {
  const unsigned char header[kHeaderBytes] = {size >> 24, size >> 16, size >> 8, size};
  Append(bytes, header, kHeaderBytes);
  Append(bytes, data, size);
}

static void AppendNumber(Bytes* bytes, long long number) {
  char text[24];
  AppendField(bytes, text, snprintf(text, sizeof text, "%lld", number));
}

static size_t SizeAt(const char* header) {
  size_t size = 0;
  for (int i = 0; i < kHeaderBytes; ++i) size = size << 8 | (unsigned char)header[i];
  return size;
}

static int WriteAll(int file, Bytes bytes) {
  for (size_t done = 0; done < bytes.size;) {
    const ssize_t count = write(file, bytes.data + done, bytes.size - done);
    if (count < 0 && errno == EAGAIN) poll(&(struct pollfd){file, POLLOUT, 0}, 1, -1);
    if (count < 0 && errno != EAGAIN && errno != EINTR) return 0;
    if (count > 0) done += count;
  }
  return 1;
}

static void Send(Bytes fields) {
  Bytes message = {0};
  AppendField(&message, fields.data, fields.size);
  quitting |= !WriteAll(governor, message);
  free(message.data);
  free(fields.data);
}

// Has no fields unless all of one has arrived. Orders are few, so they are never freed.
static Message TakeMessage(void) {
  Message message = {0};
  if (received.size < kHeaderBytes || received.size - kHeaderBytes < SizeAt(received.data)) {
    return message;
  }
  const size_t end = kHeaderBytes + SizeAt(received.data);
  for (size_t at = kHeaderBytes; at < end; at += kHeaderBytes + SizeAt(received.data + at)) {
    Bytes field = {0};
    Append(&field, received.data + at + kHeaderBytes, SizeAt(received.data + at));
    field.data[field.size] = 0;
    message.texts = Resize(message.texts, (message.count + 2) * sizeof *message.texts);
    message.sizes = Resize(message.sizes, (message.count + 1) * sizeof *message.sizes);
    message.sizes[message.count] = field.size;
    message.texts[message.count] = field.data;
    message.texts[++message.count] = NULL;
  }
  memmove(received.data, received.data + end, received.size -= end);
  return message;
}

static int ReleaseOutput(void) {
  int written = 1;
  for (int i = 0; i < 2; ++i) {
    written &= WriteAll(STDOUT_FILENO + i, held[i]);
    held[i].size = 0;
  }
  return written;
}

static void OnSignal(int number) {
  const int earlier = errno;
  const char byte = number;
  (void)!write(signals[1], &byte, 1);
  errno = earlier;
}

// Takes in whatever happens next. 0 if nothing did in time.
static int Wait(int milliseconds) {
  struct pollfd files[] = {{pipes[0], POLLIN, 0},
                           {pipes[1], POLLIN, 0},
                           {signals[0], POLLIN, 0},
                           {quitting ? -1 : governor, POLLIN, 0}};
  const int ready = poll(files, 4, milliseconds);
  for (int i = 0; ready > 0 && i < 4; ++i) {
    static char data[1 << 16];
    if (!files[i].revents) continue;
    const ssize_t count = read(files[i].fd, data, sizeof data);
    if (i == 2) {
      for (ssize_t at = 0; at < count; ++at) quitting |= data[at] != SIGCHLD && data[at] != SIGPIPE;
    } else if (count > 0) {
      Append(i == 3 ? &received : &held[i], data, count);
    } else if (i == 3) {
      quitting = 1;
    } else {
      close(pipes[i]);
      pipes[i] = -1;
    }
  }
  if (held[0].size + held[1].size > kMostHeldBytes) {
    holds_all = 0;
    quitting |= !ReleaseOutput();
  }
  return ready != 0;
}

static int OpenPipe(int ends[2]) {
  if (pipe(ends)) return errno;
  for (int i = 0; i < 2; ++i) fcntl(ends[i], F_SETFD, FD_CLOEXEC);
  return 0;
}

// Returns an error number.
static int Spawn(char** command, pid_t* pid) {
  int ends[2][2], error;
  if ((error = OpenPipe(ends[0])) || (error = OpenPipe(ends[1]))) return error;
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  for (int i = 0; i < 2; ++i) {
    posix_spawn_file_actions_adddup2(&actions, ends[i][1], STDOUT_FILENO + i);
  }
  error = posix_spawnp(pid, command[0], &actions, &attributes, command, environ);
  for (int i = 0; i < 2; ++i) {
    pipes[i] = ends[i][0];
    close(ends[i][1]);
  }
  return error;
}

// Returns the exit code, or minus the signal.
static int Supervise(pid_t pid, struct rusage* usage) {
  int stopped = 0, status = 0;
  while (wait4(pid, &status, WNOHANG, usage) == 0) {
    if (stopped) {
      if (!Wait(kGraceMilliseconds)) kill(-pid, SIGKILL);
    } else if (quitting || TakeMessage().count) {
      stopped = 1;
      kill(-pid, SIGTERM);  // So that a driver removes its temporary files.
    } else {
      Wait(-1);
    }
  }
  const int code = stopped ? -SIGTERM : WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  if (code) kill(-pid, SIGKILL);  // A dead driver can leave its compiler running.
  return code;
}

// `before` is the file's earlier status, or zeros if there was no file.
static int WasWritten(const char* path, const struct stat* before) {
  struct stat now;
  if (stat(path, &now) || !S_ISREG(now.st_mode)) return 0;
  return !S_ISREG(before->st_mode) || now.st_ino != before->st_ino ||
         now.st_size != before->st_size || now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}

static int Attempt(char** command, const char* output) {
  struct stat before;
  if (stat(output, &before)) memset(&before, 0, sizeof before);
  struct rusage usage = {0};
  pid_t pid;
  held[0].size = held[1].size = 0;
  const int error = Spawn(command, &pid);
  const int code = error ? 127 : Supervise(pid, &usage);
  const char* const complaint[] = {command[0], ": ", strerror(error), "\n"};
  for (int i = 0; error && i < 4; ++i) Append(&held[1], complaint[i], strlen(complaint[i]));
  while (poll((struct pollfd[]){{pipes[0], POLLIN, 0}, {pipes[1], POLLIN, 0}}, 2, 0)) Wait(0);
  for (int i = 0; i < 2; ++i) {
    if (pipes[i] >= 0) close(pipes[i]);
    pipes[i] = -1;
  }
  // Make would trust whatever part of it had been written.
  if (code && WasWritten(output, &before)) unlink(output);

  Bytes report = {0};
  AppendNumber(&report, code);
#ifdef __APPLE__
  AppendNumber(&report, usage.ru_maxrss);
#else
  AppendNumber(&report, usage.ru_maxrss * 1024LL);
#endif
  AppendNumber(&report, holds_all);
  for (int i = 0; i < 2; ++i) AppendField(&report, held[i].data, held[i].size);
  Send(report);
  return code;
}

// Returns the exit code, or -1 if the command is no job and should simply run.
static int Serve(char** command, int words, const char* folder) {
  if (OpenPipe(signals)) return kInterrupted;
  fcntl(signals[1], F_SETFL, O_NONBLOCK);
  const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; ++i) {
    struct sigaction action;
    sigaction(numbers[i], NULL, &action);
    if (action.sa_handler == SIG_IGN && numbers[i] != SIGCHLD) continue;
    sigaction(numbers[i], &(struct sigaction){.sa_handler = OnSignal, .sa_flags = SA_RESTART}, 0);
  }

  Bytes request = {0};
  AppendNumber(&request, getpid());
  AppendField(&request, folder, strlen(folder));
  AppendNumber(&request, words);
  for (char** word = command; *word; ++word) AppendField(&request, *word, strlen(*word));
  for (char** entry = environ; *entry; ++entry) AppendField(&request, *entry, strlen(*entry));
  Send(request);

  for (int code = 1; !quitting;) {
    const Message order = TakeMessage();
    if (!order.count) {
      Wait(-1);
    } else if (!strcmp(order.texts[0], "pass")) {
      return -1;
    } else if (!strcmp(order.texts[0], "run")) {
      code = Attempt(order.count > 2 ? order.texts + 2 : command, order.texts[1]);
    } else if (!strcmp(order.texts[0], "replay")) {
      for (int i = 0; i < 2; ++i) held[i] = (Bytes){order.texts[1 + i], order.sizes[1 + i]};
      return !ReleaseOutput();
    } else if (!strcmp(order.texts[0], "done")) {
      return !ReleaseOutput() ? 1 : code >= 0 ? code : 128 - code;
    }
  }
  return kInterrupted;
}

// From inside its folder, as a socket's path may have only 100 bytes.
static int Connect(char* path, const char* home) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  char* slash = strrchr(path, '/');
  if (!slash || (governor = socket(AF_UNIX, SOCK_STREAM, 0)) < 0) return 0;
  fcntl(governor, F_SETFD, FD_CLOEXEC);
  snprintf(address.sun_path, sizeof address.sun_path, "%s", slash + 1);
  *slash = 0;
  const int connected =
      !chdir(path) && !connect(governor, (struct sockaddr*)&address, sizeof address);
  *slash = '/';
  if (chdir(home)) exit(kInterrupted);
  return connected;
}

static int HasInput(void) {
  struct stat input, null;
  if (fstat(STDIN_FILENO, &input)) return 0;
  if (S_ISREG(input.st_mode)) return input.st_size > 0;
  if (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)) {
    int waiting;
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, kClosingMilliseconds) < 1 ||
           ioctl(STDIN_FILENO, FIONREAD, &waiting) || waiting;
  }
  return !isatty(STDIN_FILENO) && (stat("/dev/null", &null) || input.st_rdev != null.st_rdev);
}

static int IsStream(const char* path) {
  struct stat status;
  return !strcmp(path, "/dev/stdin") || !fnmatch("/dev/fd/*", path, 0) ||
         !fnmatch("/proc/*/fd/*", path, 0) || (!stat(path, &status) && S_ISFIFO(status.st_mode));
}

static int NamesAStream(const char* word) {
  const char* const joined = *word == '-' ? strchr(word, '/') : NULL;
  for (const char* at = word; *at; ++at) {
    if (at != word && at != joined && !strchr("@=,", at[-1])) continue;
    char* const item = strndup(at, strcspn(at, ","));
    const int found = !item || IsStream(at) || (strchr(at, ',') && IsStream(item));
    free(item);
    if (found) return 1;
  }
  return 0;
}

static int IsRepeatable(char** command) {
  for (char** word = command; *word; ++word) {
    if (NamesAStream(*word)) return 0;
  }
  return !HasInput();
}

// Returns the exit code, or -1 if the command should simply run.
static int Govern(char* socket_path, char** command, int words) {
  const char *folder = getcwd(NULL, 0), *expected = getenv("LCE_BUILD_GOVERNOR");
  if (folder && Connect(socket_path, folder)) return Serve(command, words, folder);
  if (!expected || strcmp(expected, socket_path)) return -1;
  fputs("lce-build: the governor cannot be reached, so this job does not run\n", stderr);
  return kInterrupted;
}

int main(int count, char** words) {
  if (count < 3) return 2;
  const int code = IsRepeatable(words + 2) ? Govern(words[1], words + 2, count - 2) : -1;
  if (code >= 0) return code;
  execvp(words[2], words + 2);
  perror(words[2]);
  return 127;
}
