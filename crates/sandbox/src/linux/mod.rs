//! Linux: every server runs below a supervisor, which is this program started again.

mod broker;
mod confine;
mod copy;
mod egress;
mod process;
pub(crate) mod procfs;
mod reporter;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
mod wire;

use std::os::fd::AsFd;

pub use confine::system_support;
pub use copy::ThrowawayCopy;
pub use process::Process;
pub(crate) use process::spawn;

/// The first argument of a supervisor. The second is the number of its socket to the gateway.
pub(crate) const SUPERVISOR_FLAG: &str = "--callgate-supervisor";

/// If this process was started as a supervisor, does that job and exits. Call it first in `main`.
pub fn run_helper_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == SUPERVISOR_FLAG) {
        let socket = arguments.next().and_then(|number| sys::inherited_socket(number.to_str()?.parse().ok()?));
        std::process::exit(socket.map_or(2, supervisor::run));
    }
}

/// Grows a pipe to 1 MiB, if the system allows it, so that a large message crosses in few wake-ups.
pub fn widen_pipe(pipe: impl AsFd) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}
