"""Confines this process and all that it starts, for good. It needs no privilege and no namespace.

Landlock decides which files can be opened. It has no say over sockets, modes of files or, before Linux 6.12, signals.
So a seccomp filter lets only the system calls that are listed here through.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import mmap
import os
import resource
import socket
import termios

import pyseccomp
from py_landlock import AccessFs, Landlock
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NE, NOTIFY, Arg

_READ = AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.EXECUTE
# No links, pipes or sockets: the agent's process reads these folders, and must find nothing there that leads elsewhere.
_WRITE = (
    AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.REFER
    | AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR
)  # fmt: skip
_ALLOWED = """
read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile close close_range dup dup2 dup3
open openat creat stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat
truncate ftruncate fsync fdatasync fadvise64 flock umask pipe pipe2 eventfd2
select pselect6 poll ppoll epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
sendto recvfrom recvmsg shutdown getsockname getpeername getsockopt
brk munmap mprotect mremap madvise msync mbind get_mempolicy membarrier
futex set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity getcpu
rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack restart_syscall pause
alarm getitimer setitimer nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
getpid getppid gettid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups
getrlimit setrlimit getrusage sysinfo uname getrandom execve wait4 waitid exit exit_group
"""
_ASKED = "fork vfork kill tgkill"  # the agent's process decides each, and `clone` too
# Landlock would let these and `utimensat` change any file of the user's.
# They succeed and do nothing, so that `shutil.copy` works.
_IGNORED = "chmod fchmod fchmodat fchmodat2"
_UNSUPPORTED = "listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr fallocate"
_FORBIDDEN = "socket connect bind listen setsid setpgid ptrace symlink symlinkat mknod mknodat chown fchown fchownat"
_FOR_THE_HANDOVER = ("sendmsg", "seccomp")
_FILE_CONTROLS = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL),
    *(fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW),
)
_DEVICE_CONTROLS = (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO, termios.FIONREAD, termios.TCGETS)
_NEW_NAMESPACE_OR_PARENT = 0x7E028000  # among the flags of `clone`
_SET_NAME, _GET_NAME, _CHILD_SUBREAPER = 15, 16, 36
_CAPABILITIES_VERSION = 0x20080522
_SPARE_ADDRESSES = 16 << 30  # allocators and threads reserve far more than they use
_MOST_OPEN_FILES = 512


def confine(channel: socket.socket, readable: list[str], writable: list[str], memory: int, disk: int) -> None:
    """Call it while there is one thread. It sends the descriptor on which the filter asks, and keeps no copy."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(_CHILD_SUBREAPER, 1, 0, 0, 0)
    if libc.capset((ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()):  # root has some
        raise OSError(ctypes.get_errno(), "its capabilities could not be dropped")
    for kind, most in (
        (resource.RLIMIT_AS, memory + _SPARE_ADDRESSES),
        (resource.RLIMIT_FSIZE, disk + 1),
        (resource.RLIMIT_NOFILE, _MOST_OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard),) * 2)
    _limit_files(readable, writable)
    calls = _filter()
    calls.load()
    questions = pyseccomp._libseccomp.seccomp_notify_fd(ctypes.c_void_p(calls._filter))
    socket.send_fds(channel, [b"."], [questions])
    os.close(questions)
    rest = pyseccomp.SyscallFilter(ALLOW)
    _add(rest, ERRNO(errno.EPERM), " ".join(_FOR_THE_HANDOVER))
    rest.set_attr(pyseccomp.Attr.CTL_NNP, 0)  # it is set already, by a call that is now refused
    rest.load()


def _limit_files(readable: list[str], writable: list[str]) -> None:
    rules = Landlock(strict=True)
    for path in filter(os.path.exists, readable):
        rules.add_path_rule(path, access=_READ if os.path.isdir(path) else _READ & ~AccessFs.READ_DIR)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)
    rules.add_path_rule(*writable, access=_WRITE)
    rules.apply()


def _filter() -> pyseccomp.SyscallFilter:
    """An unlisted call looks as if the kernel lacked it, so that libraries fall back to an older one."""
    calls = pyseccomp.SyscallFilter(ERRNO(errno.ENOSYS))
    _add(calls, ALLOW, f"{_ALLOWED} {' '.join(_FOR_THE_HANDOVER)}")
    _add(calls, NOTIFY, _ASKED)
    _add(calls, ERRNO(0), _IGNORED)
    _add(calls, ERRNO(0), "utimensat", Arg(1, EQ, 0))
    _add(calls, ERRNO(0), "utimensat", Arg(2, NE, 0))  # with a path and no times, `Path.touch` asks if the file exists
    _add(calls, ERRNO(errno.EOPNOTSUPP), _UNSUPPORTED)
    _add(calls, ERRNO(errno.EPERM), _FORBIDDEN)
    _add(calls, NOTIFY, "clone", Arg(0, MASKED_EQ, _NEW_NAMESPACE_OR_PARENT, 0))
    _add(calls, ALLOW, "prlimit64 sched_setaffinity getpgid getsid", Arg(0, EQ, 0))  # of the caller only
    # A pair for datagrams could send to any socket's path.
    _add(calls, ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))
    # Memory that is shared and has no file can be kept without being counted.
    _add(calls, ALLOW, "mmap", Arg(3, MASKED_EQ, mmap.MAP_ANONYMOUS, 0))
    _add(calls, ALLOW, "mmap", Arg(3, MASKED_EQ, mmap.MAP_SHARED, 0))
    for name, position, values in (
        ("fcntl", 1, _FILE_CONTROLS),
        ("ioctl", 1, _DEVICE_CONTROLS),
        ("prctl", 0, (_SET_NAME, _GET_NAME)),
    ):
        for value in values:
            _add(calls, ALLOW, name, Arg(position, EQ, value))
    return calls


def _add(calls: pyseccomp.SyscallFilter, action: int, names: str, *conditions: Arg) -> None:
    """A call that this machine or its libseccomp does not know stays refused."""
    for name in names.split():
        if (number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)) >= 0:
            calls.add_rule(action, number, *conditions)
