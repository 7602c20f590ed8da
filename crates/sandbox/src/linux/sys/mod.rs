//! The system layer: the only `unsafe` in Callgate.

mod restrict;
mod seccomp;

use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{Signal, set_parent_process_death_signal};

pub use restrict::{Restrictions, landlock_version};
pub use seccomp::{Listener, can_listen, read_memory};

/// Takes over the socket that the gateway passed on. Call it once, before this process opens anything.
pub fn inherited_socket(number: RawFd) -> Option<UnixStream> {
    // SAFETY: setting a flag touches no memory, and fails if the descriptor is not open.
    let is_open = number > 2 && unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) } == 0;
    // SAFETY: the descriptor is open and was inherited, so nothing else in this process owns it.
    is_open.then(|| unsafe { UnixStream::from_raw_fd(number) })
}

/// Lets this command alone inherit `fd`.
pub fn pass_on(command: &mut Command, fd: OwnedFd) {
    // SAFETY: the closure makes one system call and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&fd, FdFlags::empty())?)) };
}

/// Keeps the command from inheriting descriptors that our own parent left open. Call it before [`pass_on`].
pub fn inherit_nothing(command: &mut Command) {
    let mark_all = || {
        // SAFETY: this only sets close-on-exec flags, and touches no memory.
        checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;
        Ok(())
    };
    // SAFETY: the closure makes one system call and neither allocates nor locks.
    unsafe { command.pre_exec(mark_all) };
}

/// Has the kernel kill the command when the thread that starts it ends.
pub fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Our process group; 0 when its leader is outside our PID namespace, which rustix cannot express.
pub fn process_group() -> i32 {
    // SAFETY: `getpgrp` takes no arguments and cannot fail.
    unsafe { libc::getpgrp() }
}

fn checked(result: libc::c_long) -> Result<libc::c_long, Errno> {
    match result {
        0.. => Ok(result),
        _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
    }
}

/// The test harness owns `main`, so a test binary that is started as a supervisor turns off before it.
#[cfg(test)]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_TESTS: extern "C" fn() = {
    extern "C" fn run() {
        crate::run_helper_if_asked();
    }
    run
};
