// What each system call does with files, for tracer.c. Any other call makes a trace incomplete.
#include <linux/audit.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
static const unsigned kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
static const unsigned kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// tracing.py has these too.
enum {
  kLooked = 1 << 0,
  kRead = 1 << 1,
  kRan = 1 << 2,
  kListed = 1 << 3,
  kWrote = 1 << 4,
  kAppended = 1 << 5,
  kMadeFolder = 1 << 6,
  kRemark = 1 << 7,
};
// What these do depends on their arguments.
enum { kOpen = 1 << 8, kOpenHow = 2 << 8, kConnect = 3 << 8, kSocket = 4 << 8, kRegroup = 5 << 8 };
enum { kAltered = kRead | kWrote, kNone = -1 };
// Newer calls have the same number on every CPU, but no name in older headers.
enum {
  kPidfdSendSignal = 424,
  kIoUringSetup = 425,
  kPidfdOpen = 434,
  kClone3 = 435,
  kCloseRange = 436,
  kOpenat2 = 437,
  kFaccessat2 = 439,
  kEpollPwait2 = 441,
};

// `folder` and `path` are positions among its arguments. A call with two paths has two rows.
typedef struct {
  int number, does, folder, path;
} Call;

static const Call kCalls[] = {
    {SYS_openat, kOpen, 0, 1},
    {kOpenat2, kOpenHow, 0, 1},
    {SYS_newfstatat, kLooked, 0, 1},
    {SYS_statx, kLooked, 0, 1},
    {SYS_faccessat, kLooked, 0, 1},
    {kFaccessat2, kLooked, 0, 1},
    {SYS_readlinkat, kLooked, 0, 1},
    {SYS_statfs, kLooked, kNone, 0},
    {SYS_getxattr, kLooked, kNone, 0},
    {SYS_lgetxattr, kLooked, kNone, 0},
    {SYS_listxattr, kLooked, kNone, 0},
    {SYS_llistxattr, kLooked, kNone, 0},
    {SYS_chdir, kLooked, kNone, 0},
    {SYS_execve, kRead | kRan, kNone, 0},
    {SYS_execveat, kRead | kRan, 0, 1},
    {SYS_getdents64, kListed, 0, kNone},
    {SYS_unlinkat, kWrote, 0, 1},
    {SYS_truncate, kAltered, kNone, 0},
    {SYS_fchmod, kAltered, 0, kNone},
    {SYS_fchmodat, kAltered, 0, 1},
    {SYS_fchown, kAltered, 0, kNone},
    {SYS_fchownat, kAltered, 0, 1},
    {SYS_setxattr, kAltered, kNone, 0},
    {SYS_fsetxattr, kAltered, 0, kNone},
    {SYS_utimensat, kAltered, 0, 1},
    {SYS_mkdirat, kMadeFolder, 0, 1},
    {SYS_mknodat, kWrote, 0, 1},
    {SYS_symlinkat, kWrote, 1, 2},
    {SYS_linkat, kRead, 0, 1},
    {SYS_linkat, kWrote, 2, 3},
    {SYS_renameat, kAltered, 0, 1},
    {SYS_renameat, kWrote, 2, 3},
    {SYS_renameat2, kAltered, 0, 1},
    {SYS_renameat2, kAltered, 2, 3},
    {SYS_socket, kSocket, kNone, kNone},
    {SYS_connect, kConnect, kNone, 1},
    {SYS_setsid, kRegroup, kNone, kNone},
    {SYS_setpgid, kRegroup, kNone, kNone},
#ifdef __x86_64__
    {SYS_open, kOpen, kNone, 0},
    {SYS_stat, kLooked, kNone, 0},
    {SYS_lstat, kLooked, kNone, 0},
    {SYS_access, kLooked, kNone, 0},
    {SYS_readlink, kLooked, kNone, 0},
    {SYS_getdents, kListed, 0, kNone},
    {SYS_creat, kWrote, kNone, 0},
    {SYS_unlink, kWrote, kNone, 0},
    {SYS_rmdir, kWrote, kNone, 0},
    {SYS_chmod, kAltered, kNone, 0},
    {SYS_mkdir, kMadeFolder, kNone, 0},
    {SYS_symlink, kWrote, kNone, 1},
    {SYS_link, kRead, kNone, 0},
    {SYS_link, kWrote, kNone, 1},
    {SYS_rename, kAltered, kNone, 0},
    {SYS_rename, kWrote, kNone, 1},
#endif
};

// These name no file, and reach no other process's data.
// clang-format off
static const int kHarmless[] = {
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_close, SYS_lseek, SYS_fstat, SYS_fstatfs, SYS_fcntl, SYS_ioctl,
    SYS_flock, SYS_dup, SYS_dup3, SYS_pipe2, SYS_fsync, SYS_fdatasync, SYS_sync_file_range,
    SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_readahead, SYS_sendfile, SYS_splice, SYS_tee,
    SYS_vmsplice, SYS_copy_file_range, SYS_fchdir, SYS_getcwd, SYS_umask, SYS_fgetxattr,
    SYS_flistxattr, SYS_memfd_create, SYS_socketpair, SYS_sendto, SYS_recvfrom, SYS_sendmsg,
    SYS_recvmsg, SYS_shutdown, SYS_getsockopt, SYS_setsockopt, SYS_getsockname, SYS_getpeername,
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2,
    SYS_signalfd4, SYS_timerfd_create, SYS_timerfd_settime, SYS_brk, SYS_mmap, SYS_munmap,
    SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore, SYS_mlock, SYS_munlock,
    SYS_membarrier, SYS_get_mempolicy, SYS_set_mempolicy, SYS_mbind, SYS_clone, SYS_exit,
    SYS_exit_group, SYS_wait4, SYS_waitid, SYS_kill, SYS_tkill, SYS_tgkill, SYS_futex,
    SYS_set_robust_list, SYS_get_robust_list, SYS_set_tid_address, SYS_rseq, SYS_prctl,
    SYS_personality, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending,
    SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_restart_syscall, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times,
    SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_getpid,
    SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid,
    SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_setresuid, SYS_setresgid,
    SYS_capget, SYS_getrlimit, SYS_setrlimit, SYS_prlimit64, SYS_getrusage, SYS_getpriority,
    SYS_setpriority, SYS_sysinfo, SYS_uname, SYS_getrandom, SYS_getcpu, SYS_sched_yield,
    SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_sched_getparam, SYS_sched_getscheduler,
    SYS_sched_setscheduler, SYS_sched_get_priority_min, SYS_sched_get_priority_max,
    kPidfdSendSignal, kPidfdOpen, kClone3, kCloseRange, kEpollPwait2,
#ifdef __x86_64__
    SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd,
    SYS_fork, SYS_vfork, SYS_pause, SYS_alarm, SYS_time, SYS_getpgrp, SYS_arch_prctl,
#endif
};
// clang-format on
