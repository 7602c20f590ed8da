//! The supervisor's voice: deeds to the gateway, and denials also to the person who reads the server's log.

use std::collections::HashSet;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::wire::{self, Notice, Plan};
use crate::noise::{Noise, is_installed};
use crate::watch::{Before, Sighting};
use crate::{Confinement, Deed, DeedKind, Watching};

/// Denials explained on stderr, so that a search through a denied folder does not flood the log.
const MAX_EXPLAINED: usize = 50;

pub struct Reporter {
    socket: Mutex<UnixStream>,
    watching: Watching,
    in_copy: bool,
    confinement: Confinement,
    noise: Noise,
    explained: Mutex<HashSet<Deed>>,
}

/// How a denial could be lifted.
#[derive(Clone, Copy)]
pub enum Remedy {
    /// By adding the target to this list of the server's `sandbox` settings.
    List(&'static str),
    Advice(&'static str),
}

impl Reporter {
    pub fn new(socket: UnixStream, plan: &Plan) -> Self {
        Self {
            socket: Mutex::new(socket),
            watching: plan.launch.watching,
            in_copy: plan.copied.is_some(),
            confinement: plan.launch.confinement.clone().unwrap_or_default(),
            noise: Noise::new(&plan.launch),
            explained: Mutex::default(),
        }
    }

    /// A gateway that is gone is noticed where its orders are read.
    pub fn send(&self, notice: &Notice) {
        let _ = wire::send(&self.socket.lock().unwrap_or_else(PoisonError::into_inner), notice);
    }

    pub fn did(&self, kind: DeedKind, target: String) {
        self.saw(Deed { kind, target, denied: false, grant: None }, None);
    }

    /// Reports a deed on a file, unless it is noise.
    pub fn touched(&self, kind: DeedKind, path: &Path, unless_still: Option<Before>) {
        let matters = match kind {
            _ if self.watching == Watching::Off => false,
            DeedKind::Read => self.watching == Watching::EffectsAndReads && !is_installed(path),
            _ => !self.noise.covers(path),
        };
        if matters {
            let deed = Deed { kind, target: path.to_string_lossy().into_owned(), denied: false, grant: None };
            // The gateway cannot look at a file of the copy to see whether it changed.
            self.saw(deed, unless_still.filter(|_| !self.in_copy));
        }
    }

    pub fn denied(&self, kind: DeedKind, target: String, remedy: Remedy) {
        self.saw(self.explain(kind, target, remedy), None);
    }

    /// `ssh` could not read a key. That is no misbehaviour, and no loss if our agent holds it.
    pub fn missed_key(&self, key: &Path) {
        if !self.confinement.ssh_keys.iter().any(|lent| lent.file_name() == key.file_name()) {
            self.explain(DeedKind::Read, key.to_string_lossy().into_owned(), Remedy::List("read"));
        }
    }

    fn explain(&self, kind: DeedKind, target: String, remedy: Remedy) -> Deed {
        let (grant, advice) = match remedy {
            // No policy opens a copy, and its stderr belongs to the command.
            _ if self.in_copy => return Deed { kind, target, denied: true, grant: None },
            Remedy::List(key) => (Some(self.confinement.grant_line(key, &target)), "To allow it, add to your policy: "),
            Remedy::Advice(advice) => (None, advice),
        };
        let deed = Deed { kind, target, denied: true, grant };
        let mut explained = self.explained.lock().unwrap_or_else(PoisonError::into_inner);
        if explained.len() < MAX_EXPLAINED && explained.insert(deed.clone()) {
            let (server, grant) = (self.confinement.server.escape_debug(), deed.grant.as_deref().unwrap_or_default());
            let line =
                format!("callgate: server `{server}` {deed}, which its sandbox does not allow. {advice}{grant}\n");
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
        deed
    }

    fn saw(&self, deed: Deed, unless_still: Option<Before>) {
        if self.watching != Watching::Off {
            self.send(&Notice::Saw(Sighting { grant: deed.grant.clone(), deed, unless_still }));
        }
    }
}
