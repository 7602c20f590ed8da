//! Running a command on a throwaway copy, to see what it would do.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::Serialize;

use crate::{Deed, DeedKind, Launch, LaunchError, Server, ThrowawayCopy, Watch, Watching};

/// How much of each output stream is kept.
const MAX_OUTPUT: u64 = 1 << 20;

/// What a command did in its copy. Dropping this discards the copy.
#[derive(Debug, Serialize)]
pub struct Preview {
    /// `None` if the time ran out.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Sorted by path.
    pub changes: Vec<Change>,
    /// The programs that it started, and all that it was kept from.
    pub deeds: Vec<Deed>,
    /// One sentence for each reason why the real run may do more.
    pub incomplete: Vec<String>,
    #[serde(skip)]
    copy: ThrowawayCopy,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub path: PathBuf,
    pub kind: ChangeKind,
    pub is_folder: bool,
    /// A line for each of a new mode, a link's target and content that is not text.
    pub notes: String,
    /// A created or changed text file, before and after. Mask both whole: a part of a secret may not be known for one.
    pub texts: Option<[String; 2]>,
    /// A cache, or a new log or temporary file, which a summary may leave out.
    pub is_noise: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Created,
    Changed,
    Deleted,
}

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("no throwaway copy can be made here: {0}")]
    Unavailable(String),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("nothing was applied, because these changed since the copy was made: {0:?}")]
    Conflicts(Vec<PathBuf>),
    #[error("nothing was applied, because the command did not finish")]
    Unfinished,
    #[error("applying the changes stopped part way, at {path:?}: {cause}")]
    Partial { path: PathBuf, cause: io::Error },
    #[error("cannot work with the throwaway copy: {0}")]
    Io(#[from] io::Error),
}

/// Runs `launch` with `input` on its stdin, on a copy of `folders` and the temporary folder, with no network.
pub fn preview(launch: Launch, input: &[u8], folders: &[PathBuf], limit: Duration) -> Result<Preview, CopyError> {
    let mut copy = ThrowawayCopy::new(folders)?;
    let launch = Launch { relay_signals: false, watching: Watching::Effects, ..launch };
    let (Server { mut stdin, stdout, process }, stderr) = copy.spawn(launch)?;
    let (exit_code, stdout, stderr) = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        let (stdout, stderr) = (scope.spawn(|| collect(stdout)), scope.spawn(|| collect(stderr)));
        let exit_code = process.wait_for(limit);
        process.kill();
        (exit_code, stdout.join().unwrap_or_default(), stderr.join().unwrap_or_default())
    });

    let observed = process.watch().map(Watch::between_calls).unwrap_or_default();
    let mut deeds = observed.deeds;
    deeds.retain(|deed| deed.denied || !deed.changes_file());
    let mut incomplete = Vec::new();
    if exit_code.is_none() {
        incomplete.push(format!("It was stopped after {limit:?}."));
    }
    incomplete.extend(hindrances(&deeds));
    if let Some(code @ 1..) = exit_code {
        incomplete.push(format!("It failed with exit code {code}, perhaps only because it ran in a copy."));
    }

    let changes = copy.changes()?;
    Ok(Preview { exit_code, stdout, stderr, changes, deeds, incomplete, copy })
}

/// A sentence on what the copy kept a run from, or could not see.
pub fn hindrances(deeds: &[Deed]) -> Option<String> {
    let mut stopped = deeds.iter().filter(|deed| deed.denied || deed.kind == DeedKind::Unseen);
    let first = stopped.next()?;
    let outcome = if first.denied { ", which a copy does not allow" } else { "" };
    Some(match stopped.count() {
        0 => format!("It {first}{outcome}."),
        more => format!("It {first}{outcome}, and {more} more."),
    })
}

impl Preview {
    /// Applies the changes to the real folders, unless any of their paths has changed there meanwhile.
    pub fn commit(self) -> Result<(), CopyError> {
        self.exit_code.ok_or(CopyError::Unfinished)?;
        self.copy.commit()
    }
}

fn collect(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    let _ = stream.by_ref().take(MAX_OUTPUT).read_to_end(&mut bytes);
    let _ = io::copy(&mut stream, &mut io::sink());
    String::from_utf8_lossy(&bytes).into_owned()
}
