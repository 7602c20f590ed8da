//! Calls on files. Each is refused with an explanation, left to the kernel, or done here where Landlock falls short.

use std::fs::{self, Metadata};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{self as sys, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::caller::{Caller, Entry, Unresolved, open_exactly, path_of};
use super::request::{At, FileRequest, uses};
use super::{REFUSED, Reply};
use crate::DeedKind::{self, Delete, Read, Run, Write};
use crate::linux::confine::{Coverage, Spares, Standing};
use crate::linux::reporter::Remedy;
use crate::watch::{Before, Stamp};

type Answer = Result<Reply, Unresolved>;

const TOO_NEW: Remedy =
    Remedy::Advice("It appeared beside a protected path after the server started. Restart the server to allow it.");
const SHELTERS: Remedy =
    Remedy::Advice("A protected path lies beneath it, so it can only be a folder that stays in place.");

pub struct Files {
    pub read: Coverage,
    pub write: Coverage,
    pub spares: Spares,
    /// The server is narrowed to some folders, and cannot list the others.
    pub hides_listings: bool,
}

impl Files {
    pub(super) fn answer(&mut self, caller: &Caller, request: FileRequest) -> Answer {
        Ok(match request {
            FileRequest::Open(at, flags, mode) => self.open(caller, at, flags, mode)?,
            FileRequest::Run(at) => self.run(caller, at)?,
            FileRequest::MakeFolder(at, mode) => self.make_folder(caller, &vacant(caller.locate(at, false)?)?, mode),
            FileRequest::MakeNode(_, FileType::BlockDevice | FileType::CharacterDevice, _) => Reply::Continue,
            FileRequest::MakeNode(at, kind, mode) => {
                self.create(caller, caller.locate(at, false)?, |folder, name| {
                    sys::mknodat(
                        folder,
                        name,
                        if kind == FileType::Unknown { FileType::RegularFile } else { kind },
                        mode,
                        0,
                    )
                })?
            }
            FileRequest::Symlink { target, link } => {
                let target = caller.string(target)?;
                self.create(caller, caller.locate(link, false)?, |folder, name| sys::symlinkat(&target, folder, name))?
            }
            FileRequest::Remove(at, flags) => {
                let entry = present(caller.locate(at, false)?)?;
                // Only an empty folder can be removed, so nothing protected goes with it.
                let allowed = self.may_change(caller, Delete, &entry, flags == AtFlags::REMOVEDIR);
                self.change(caller, allowed, &[(Some(Delete), &entry)], || {
                    entry.pin().and_then(|(folder, name)| sys::unlinkat(folder, name, flags))
                })
            }
            FileRequest::Link { from, to, follow } => {
                let (from, to) = (present(caller.locate(from, follow)?)?, vacant(caller.locate(to, false)?)?);
                // A second name would be a way to change the first.
                let allowed =
                    self.may_change(caller, Write, &from, false) && self.may_change(caller, Write, &to, false);
                self.change(caller, allowed, &[(None, &from), (Some(Write), &to)], || {
                    let (from, to) = (from.pin()?, to.pin()?);
                    sys::linkat(from.0, from.1, to.0, to.1, AtFlags::empty())
                })
            }
            FileRequest::Rename { flags, .. } if flags.contains(RenameFlags::WHITEOUT) => Reply::Continue,
            FileRequest::Rename { from, to, flags } => {
                let (from, to) = (present(caller.locate(from, false)?)?, caller.locate(to, false)?);
                let allowed =
                    self.may_change(caller, Delete, &from, false) && self.may_change(caller, Write, &to, false);
                self.change(caller, allowed, &[(Some(Delete), &from), (Some(Write), &to)], || {
                    let (from, to) = (from.pin()?, to.pin()?);
                    sys::renameat_with(from.0, from.1, to.0, to.1, flags)
                })
            }
            FileRequest::Truncate(at, length) => {
                let entry = caller.existing(at)?;
                self.change(caller, self.may_change(caller, Write, &entry, false), &[(Some(Write), &entry)], || {
                    sys::ftruncate(open_pinned(&entry, OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty())?, length)
                })
            }
            // Landlock has no say in modes, so this stops mistakes and not a determined server.
            FileRequest::ChangeMode(at) => {
                let entry = caller.existing(at)?;
                if !self.may_change(caller, Write, &entry, true) {
                    return Ok(REFUSED);
                }
                caller.reporter.touched(Write, &entry.path, None);
                Reply::Continue
            }
        })
    }

    /// Adds an entry that is no folder.
    pub(super) fn create(
        &self,
        caller: &Caller,
        entry: Entry,
        make: impl FnOnce(OwnedFd, &Path) -> Result<(), Errno>,
    ) -> Answer {
        let entry = vacant(entry)?;
        Ok(self.change(caller, self.may_change(caller, Write, &entry, false), &[(Some(Write), &entry)], || {
            entry.pin().and_then(|(folder, name)| make(folder, name.as_ref()))
        }))
    }

    fn open(&self, caller: &Caller, at: At, flags: OFlags, mode: Mode) -> Answer {
        let exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let entry = match () {
            () if exclusive => vacant(caller.locate(at, false)?)?,
            () if flags.contains(OFlags::CREATE) => caller.locate(at, !flags.contains(OFlags::NOFOLLOW))?,
            () if flags.contains(OFlags::NOFOLLOW) => present(caller.locate(at, false)?)?,
            () => caller.existing(at)?,
        };
        let kind = entry.metadata.as_ref().map(Metadata::file_type);
        if kind.is_some_and(|kind| kind.is_dir()) {
            return Ok(self.open_folder(caller, &entry, flags));
        }
        // A link fails by itself, and a file with no name left is in no folder.
        if kind.is_some_and(|kind| kind.is_symlink()) || entry.metadata.as_ref().is_some_and(|it| it.nlink() == 0) {
            return Ok(Reply::Continue);
        }

        let (changes, reads) = uses(flags, kind.is_some());
        if (changes && !self.may_change(caller, Write, &entry, false))
            || (reads && !self.may_read(caller, Read, &entry))
        {
            return Ok(REFUSED);
        }
        let unless_still = match &entry.metadata {
            Some(file) => {
                (file.is_file() && reads && !flags.contains(OFlags::TRUNC)).then(|| Before::Present(Stamp::of(file)))
            }
            None => Some(Before::Absent),
        };
        caller.reporter.touched(if changes { Write } else { Read }, &entry.path, unless_still);

        let covered = (!changes || self.write.covers(&entry.path)) && (!reads || self.read.covers(&entry.path));
        let is_fifo = kind.is_some_and(|kind| kind.is_fifo());
        if covered || !(is_fifo || kind.is_none_or(|kind| kind.is_file())) || !may_act(caller, &entry) {
            return Ok(Reply::Continue);
        }
        let open = move || match open_pinned(&entry, flags, mode) {
            Ok(file) => Reply::Opened { file, close_on_exec: flags.contains(OFlags::CLOEXEC) },
            Err(errno) => Reply::Done(Err(errno)),
        };
        Ok(if is_fifo { Reply::Later(Box::new(open)) } else { open() })
    }

    fn open_folder(&self, caller: &Caller, entry: &Entry, flags: OFlags) -> Reply {
        if flags.contains(OFlags::TMPFILE) && !self.write.covers(&entry.path) {
            // Programs then make a named file instead.
            return Reply::Done(Err(Errno::OPNOTSUPP));
        }
        let out_of_reach = self.hides_listings && self.read.rules.standing(&entry.path) == Standing::Denied(1);
        if out_of_reach && !self.may_read(caller, Read, entry) { REFUSED } else { Reply::Continue }
    }

    fn run(&self, caller: &Caller, at: At) -> Answer {
        let written = caller.string(at.path)?;
        if written.is_empty() {
            // A program that is started by its descriptor may exist only in memory.
            let program = fs::read_link(format!("/proc/{}/fd/{}", caller.thread, at.folder));
            caller.reporter.did(Run, program.map_err(|_| Unresolved::Hidden)?.to_string_lossy().into_owned());
            return Ok(Reply::Continue);
        }
        let entry = caller.existing(at)?;
        let metadata = entry.metadata.as_ref().filter(|it| it.is_file() && it.mode() & 0o111 != 0);
        let is_named = metadata.ok_or(Unresolved::Harmless)?.nlink() > 0;
        if is_named && !self.may_read(caller, Run, &entry) {
            return Ok(REFUSED);
        }
        let program = entry.path.to_string_lossy().into_owned();
        if is_named && !self.read.covers(&entry.path) {
            caller.reporter.denied(Run, program, TOO_NEW);
        } else {
            caller.reporter.did(Run, program);
        }
        Ok(Reply::Continue)
    }

    fn make_folder(&mut self, caller: &Caller, entry: &Entry, mode: Mode) -> Reply {
        // A spare allows everything beneath it, so it may go only where nothing is protected.
        let is_free = |coverage: &Coverage| matches!(coverage.rules.standing(&entry.path), Standing::Free(_));
        let wants_spare = is_free(&self.read) && is_free(&self.write) && !self.read.covers(entry.parent());
        let mut spares = std::mem::take(&mut self.spares);
        let reply = self.change(caller, self.may_change(caller, Write, entry, true), &[(Some(Write), entry)], || {
            let (folder, name) = entry.pin()?;
            sys::mkdirat(&folder, name, mode)?;
            // The real folder settles the errors and the mode. The spare then replaces it, while it is still empty.
            if wants_spare && let Ok(made) = sys::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
                spares.offer(|spare| {
                    let mode = Mode::from_raw_mode(made.st_mode);
                    let prepared = open_exactly(spare).and_then(|spare| sys::chmod(path_of(&spare), mode));
                    prepared.and_then(|()| sys::renameat(CWD, spare, &folder, name)).is_ok()
                });
            }
            Ok(())
        });
        self.spares = spares;
        reply
    }

    /// Reports an allowed change to the entries of folders, and makes it if the kernel would not.
    fn change(
        &self,
        caller: &Caller,
        allowed: bool,
        entries: &[(Option<DeedKind>, &Entry)],
        act: impl FnOnce() -> Result<(), Errno>,
    ) -> Reply {
        if !allowed {
            return REFUSED;
        }
        for (kind, entry) in entries {
            kind.inspect(|kind| {
                caller.reporter.touched(*kind, &entry.path, entry.metadata.is_none().then_some(Before::Absent))
            });
        }
        let covered = entries.iter().all(|(_, entry)| self.write.covers(entry.parent()));
        if !covered && entries.iter().all(|(_, entry)| may_act(caller, entry)) {
            Reply::Done(act())
        } else {
            Reply::Continue
        }
    }

    fn may_read(&self, caller: &Caller, kind: DeedKind, entry: &Entry) -> bool {
        let denied = matches!(self.read.rules.standing(&entry.path), Standing::Denied(_));
        if denied {
            // `ssh` opens a private key to look for its public half, even when an agent holds the key.
            let is_ssh = fs::read_link(format!("/proc/{}/exe", caller.thread)).is_ok_and(|it| it.ends_with("ssh"));
            if is_ssh && entry.parent().ends_with(".ssh") {
                caller.reporter.missed_key(&entry.path);
            } else {
                caller.reporter.denied(kind, entry.path.to_string_lossy().into_owned(), Remedy::List("read"));
            }
        }
        !denied
    }

    /// A split path must not be moved or replaced: that would uncover or plant what is protected beneath it.
    fn may_change(&self, caller: &Caller, kind: DeedKind, entry: &Entry, stays_a_folder: bool) -> bool {
        let remedy = match self.write.rules.standing(&entry.path) {
            // Python tries this beside every module, and does as well without.
            Standing::Denied(_) if entry.path.iter().any(|part| part == "__pycache__") => return false,
            Standing::Denied(_) => Remedy::List("write"),
            Standing::Split if !stays_a_folder => SHELTERS,
            _ => return true,
        };
        caller.reporter.denied(kind, entry.path.to_string_lossy().into_owned(), remedy);
        false
    }
}

/// Files in /proc answer by who opens them, so we never do that for the server.
fn may_act(caller: &Caller, entry: &Entry) -> bool {
    !sys::statfs(entry.parent()).is_ok_and(|it| it.f_type == sys::PROC_SUPER_MAGIC) && caller.impersonate()
}

fn open_pinned(entry: &Entry, flags: OFlags, mode: Mode) -> Result<OwnedFd, Errno> {
    let (folder, name) = entry.pin()?;
    sys::openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC, mode)
}

/// Otherwise the kernel's own error is the right one, and nothing happens.
fn present(entry: Entry) -> Result<Entry, Unresolved> {
    if entry.metadata.is_some() { Ok(entry) } else { Err(Unresolved::Harmless) }
}

fn vacant(entry: Entry) -> Result<Entry, Unresolved> {
    if entry.metadata.is_none() { Ok(entry) } else { Err(Unresolved::Harmless) }
}
