//! The steps that a server takes between `fork` and `exec`. None of them may allocate or lock.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::{checked, seccomp};
use crate::Limits;

/// The capabilities with which root could walk around the sandbox.
const ESCAPES: CapabilitySet = CapabilitySet::SYS_ADMIN
    .union(CapabilitySet::SYS_MODULE)
    .union(CapabilitySet::SYS_RAWIO)
    .union(CapabilitySet::SYS_PTRACE)
    .union(CapabilitySet::SYS_BOOT)
    .union(CapabilitySet::SYS_RESOURCE)
    .union(CapabilitySet::DAC_READ_SEARCH)
    .union(CapabilitySet::MKNOD)
    .union(CapabilitySet::BPF)
    .union(CapabilitySet::PERFMON);

pub struct Restrictions {
    pub limits: Limits,
    pub ruleset: Option<OwnedFd>,
    /// A seccomp program, and the socket over which its listener goes to the broker.
    pub filter: Option<(Vec<libc::sock_filter>, UnixStream)>,
}

impl Restrictions {
    pub fn impose_on(self, command: &mut Command) {
        // SAFETY: `impose` makes only system calls, on values that were built before the fork.
        unsafe { command.pre_exec(move || self.impose()) };
    }

    fn impose(&self) -> io::Result<()> {
        // This also keeps `exec` from giving root its capabilities back.
        set_no_new_privs(true)?;
        for (resource, limit) in [(Resource::Data, self.limits.memory_bytes), (Resource::Cpu, self.limits.cpu_seconds)]
        {
            if let Some(limit) = limit {
                let limit = Some(limit.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
                setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
            }
        }
        let mut sets = capabilities(None)?;
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            set.remove(ESCAPES);
        }
        set_capabilities(None, sets)?;
        if let Some(ruleset) = &self.ruleset {
            // SAFETY: the call takes a descriptor and flags, and touches no memory.
            checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
        }
        if let Some((program, to_broker)) = &self.filter {
            let listener = seccomp::install(program)?;
            let descriptors = [listener.as_fd()];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(&descriptors));
            sendmsg(to_broker, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        }
        Ok(())
    }
}

/// The kernel's Landlock version, or 0 if it has none.
pub fn landlock_version() -> i32 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no attributes, so the null pointer is never followed.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_VERSION) };
    i32::try_from(version).unwrap_or(0).max(0)
}
