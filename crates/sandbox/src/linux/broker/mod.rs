//! Answers the system calls that the filter sends to the supervisor.
//!
//! A server can change its arguments after we have read them. So letting a call continue grants nothing: Landlock
//! still judges it. And where the broker acts for the server, it acts on its own copy of the path that it checked.

mod address;
mod caller;
mod files;
mod network;
mod path;
mod request;
mod ssh_agent;

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

pub use caller::open_exactly;
pub use files::Files;
pub use network::Network;
pub use request::ALWAYS_BROKERED;
use rustix::io::Errno;
pub use ssh_agent::SshAgent;

use self::caller::{Caller, Unresolved};
use self::request::Request;
use super::procfs;
use super::reporter::{Remedy, Reporter};
use super::sys::Listener;
use crate::DeedKind;

pub struct Broker {
    pub files: Files,
    pub network: Network,
    pub max_processes: Option<u32>,
    pub reporter: Arc<Reporter>,
}

enum Reply {
    /// The kernel runs the call, under Landlock.
    Continue,
    Done(Result<(), Errno>),
    Opened {
        file: OwnedFd,
        close_on_exec: bool,
    },
    /// Work that may block, which must not hold up the server's other threads.
    Later(Box<dyn FnOnce() -> Reply + Send>),
}

const REFUSED: Reply = Reply::Done(Err(Errno::ACCESS));

impl Broker {
    pub fn serve(mut self, from_server: &UnixStream) {
        let Some(listener) = Listener::receive(from_server).map(Arc::new) else { return };
        while let Some(call) = listener.next() {
            let caller = Caller { listener: &listener, id: call.id, thread: call.thread, reporter: &self.reporter };
            let request = Request::decode(call.number, call.arguments);
            let only_reads = request.only_reads();
            let reply = match request {
                Request::File(request) => self.files.answer(&caller, request),
                Request::Bind(address) => network::bind(&caller, address, &self.files),
                Request::Reach(address) => self.network.connect(&caller, address),
                Request::Listen { socket, backlog } => Ok(network::listen(&caller, socket, backlog)),
                Request::OtherSocket => Ok(network::refuse_socket(&caller)),
                Request::Fork => Ok(fork(&caller, self.max_processes)),
                Request::Unknown => Ok(Reply::Done(Err(Errno::NOSYS))),
            };
            let reply = reply.unwrap_or_else(|unresolved| {
                if unresolved == Unresolved::Hidden && !only_reads {
                    self.reporter.did(DeedKind::Unseen, caller.name());
                }
                Reply::Continue
            });
            send(&listener, call.id, reply);
        }
    }
}

fn fork(caller: &Caller, max_processes: Option<u32>) -> Reply {
    if max_processes.is_none_or(|max| procfs::descendants().len() < max as usize) {
        return Reply::Continue;
    }
    let advice = Remedy::Advice("To allow more, raise `max_processes` in its `sandbox` settings.");
    caller.reporter.denied(DeedKind::Run, "more processes".to_owned(), advice);
    Reply::Done(Err(Errno::AGAIN))
}

fn send(listener: &Arc<Listener>, id: u64, reply: Reply) {
    match reply {
        Reply::Continue => listener.resume(id),
        Reply::Done(outcome) => listener.finish(id, outcome),
        Reply::Opened { file, close_on_exec } => listener.hand_over(id, &file, close_on_exec),
        Reply::Later(work) => {
            let shared = listener.clone();
            if std::thread::Builder::new().spawn(move || send(&shared, id, work())).is_err() {
                listener.finish(id, Err(Errno::AGAIN));
            }
        }
    }
}
