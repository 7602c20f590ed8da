//! Seccomp user notification: see seccomp_unotify(2).

use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use super::checked;

/// A system call that waits for our answer.
#[derive(Clone, Copy)]
pub struct Notification {
    pub id: u64,
    pub thread: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub struct Listener(OwnedFd);

/// Whether a filter with a listener can be installed. A process can be under only one.
pub fn can_listen() -> Result<(), Errno> {
    // Both settings stay with the thread, which ends at once.
    let attempt = || {
        rustix::thread::set_no_new_privs(true)?;
        let allow = libc::sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW };
        install(&[allow]).map(drop)
    };
    std::thread::Builder::new().spawn(attempt).ok().and_then(|thread| thread.join().ok()).unwrap_or(Err(Errno::AGAIN))
}

pub(super) fn install(program: &[libc::sock_filter]) -> Result<OwnedFd, Errno> {
    let len = program.len().try_into().map_err(|_| Errno::TOOBIG)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    // Once we have a call, no signal may restart it: what we did for it would be done twice.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points at `len` instructions that outlive the call, and the kernel only reads them.
    let fd =
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })?;
    // SAFETY: the kernel just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

impl Listener {
    /// Waits for the listener that the server sends just before its `exec`.
    pub fn receive(from_server: &UnixStream) -> Option<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        retry_on_intr(|| recvmsg(from_server, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC))
            .ok()?;
        let RecvAncillaryMessage::ScmRights(mut descriptors) = control.drain().next()? else { return None };
        let listener = Self(descriptors.next()?);
        listener.wake_on_same_processor();
        Some(listener)
    }

    /// The next call, or `None` when no process is left under the filter.
    pub fn next(&self) -> Option<Notification> {
        loop {
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // SAFETY: this request fills one zeroed `seccomp_notif`.
            let result = unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) };
            match checked(result.into()) {
                Ok(_) => {
                    let (number, arguments) = (call.data.nr.into(), call.data.args);
                    return Some(Notification { id: call.id, thread: call.pid, number, arguments });
                }
                Err(Errno::INTR | Errno::NOENT) if !self.is_deserted() => {}
                Err(_) => return None,
            }
        }
    }

    /// Whether the call still waits, so that what we read under its thread's id was that thread's.
    pub fn is_waiting(&self, id: u64) -> bool {
        // SAFETY: this request reads one `u64`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id) == 0 }
    }

    /// Lets the kernel run the call.
    pub fn resume(&self, id: u64) {
        self.respond(id, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    pub fn finish(&self, id: u64, outcome: Result<(), Errno>) {
        self.respond(id, outcome.err().map_or(0, |errno| -errno.raw_os_error()), 0);
    }

    /// Ends the call with a copy of `file` as its result.
    pub fn hand_over(&self, id: u64, file: &OwnedFd, close_on_exec: bool) {
        let request = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) };
        if let Err(errno) = checked(result.into()) {
            self.finish(id, Err(errno));
        }
    }

    /// Fails only if the caller has died, which needs no answer.
    fn respond(&self, id: u64, error: i32, flags: u32) {
        let response = libc::seccomp_notif_resp { id, val: 0, error, flags };
        let _ = retry_on_intr(|| {
            // SAFETY: this request reads one `seccomp_notif_resp`.
            checked(
                unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) }.into(),
            )
        });
    }

    /// From Linux 6.6 on, this makes a round trip several times faster.
    fn wake_on_same_processor(&self) {
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(self.0.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
    }

    fn is_deserted(&self) -> bool {
        let mut listener = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut listener, Some(&Timespec::default())).is_ok() && listener[0].revents().contains(PollFlags::HUP)
    }
}

/// Copies memory of another thread, and returns how much of `buffer` was filled.
pub fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> Result<usize, Errno> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: buffer.len() };
    // SAFETY: `local` describes `buffer`, which we borrow mutably. The kernel checks `remote` in the other process.
    let read = unsafe { libc::process_vm_readv(thread.cast_signed(), &raw const local, 1, &raw const remote, 1, 0) };
    checked(read as libc::c_long).map(|read| read as usize)
}
