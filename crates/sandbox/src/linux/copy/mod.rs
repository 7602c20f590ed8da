//! A view of the machine in which some folders are copied on write, the rest is read-only, and there is no network.

mod changes;
mod commit;

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, Command};

use tempfile::TempDir;

use self::changes::Difference;
use super::wire::Plan;
use super::{confine, process, sys};
use crate::noise::Noise;
use crate::watch::Stamp;
use crate::{Change, CopyError, Launch, LaunchError, Server};

const HOW_TO_ENABLE: &str = "it needs bubblewrap 0.11 or later, and user namespaces, which Ubuntu allows only to \
                             programs with an AppArmor profile";

/// Copy-on-write layers over some folders. Dropping it discards what was written.
#[derive(Debug)]
pub struct ThrowawayCopy {
    layers: Vec<Layer>,
    planted: Vec<(PathBuf, Option<Stamp>)>,
    /// The file system's time when the copy was made.
    made: (i64, i64),
    differences: Vec<Difference>,
    noise: Noise,
    scratch: TempDir,
}

#[derive(Debug)]
struct Layer {
    original: PathBuf,
    upper: PathBuf,
    work: PathBuf,
}

impl ThrowawayCopy {
    /// Covers `folders` and the temporary folder. One that has a mount beneath it cannot be covered and stays
    /// read-only, so name the project as well as the home folder that holds it.
    pub fn new(folders: &[PathBuf]) -> Result<Self, CopyError> {
        let scratch = confine::private_folder(&std::env::temp_dir())?;
        let mut layers = Vec::new();
        for (number, original) in coverable(folders)?.into_iter().enumerate() {
            let [upper, work] = ["upper", "work"].map(|name| scratch.path().join(format!("{name}{number}")));
            fs::create_dir(&upper)?;
            fs::create_dir(&work)?;
            layers.push(Layer { original, upper, work });
        }
        let made = Stamp::of(&scratch.path().metadata()?).changed;
        Ok(Self { layers, planted: Vec::new(), made, differences: Vec::new(), noise: Noise::default(), scratch })
    }

    /// Puts a file into the copy alone, over any real one. The server may read it even in a protected place.
    /// Returns its resolved path.
    pub fn plant(&mut self, path: &Path, content: &[u8]) -> Result<PathBuf, CopyError> {
        let path = confine::resolved(path);
        let upper = self.in_upper(&path).ok_or_else(|| io::Error::other(format!("{path:?} is in no copied folder")))?;
        fs::create_dir_all(upper.parent().unwrap_or(&upper))?;
        fs::write(&upper, content)?;
        // A folder of the upper layer shows its own mode in place of the real one's.
        for folder in path.ancestors().skip(1) {
            if let (Some(upper), Ok(real)) = (self.in_upper(folder), folder.metadata()) {
                fs::set_permissions(upper, real.permissions())?;
            }
        }
        self.planted.push((path.clone(), Stamp::at(upper)));
        Ok(path)
    }

    /// Starts a server in the copy, once. Returns its stderr too, which must be read or dropped.
    ///
    /// Its confinement holds as given, except that no host is in reach and `folders` does not apply.
    pub fn spawn(&mut self, mut launch: Launch) -> Result<(Server, ChildStderr), CopyError> {
        self.noise = Noise::new(&launch);
        let confinement = launch.confinement.get_or_insert_default();
        (confinement.hosts, confinement.folders) = (Some(Vec::new()), None);
        confinement.readable.extend(self.planted.iter().map(|(path, _)| path.clone()));
        let directory = std::path::absolute(launch.directory.take().unwrap_or_else(|| ".".into()))?;

        let mut command = Command::new("bwrap");
        // As process 1 the supervisor cannot be signalled from inside, and takes everything with it when it ends.
        command.args(["--unshare-all", "--as-pid-1", "--new-session", "--cap-drop", "ALL", "--ro-bind", "/", "/"]);
        command.args(["--dev", "/dev", "--proc", "/proc"]);
        for Layer { original, upper, work } in &self.layers {
            command.arg("--overlay-src").arg(original).arg("--overlay").args([upper, work, original]);
        }
        command.arg("--chdir").arg(directory).arg("--").arg(std::env::current_exe()?);
        let (mut stderr, writer) = io::pipe()?;
        command.stderr(writer);
        sys::inherit_nothing(&mut command);

        let copied = Some(self.layers.iter().map(|layer| layer.original.clone()).collect());
        match process::start(command, &Plan { launch, group: 0, copied }) {
            Ok(server) => Ok((server, OwnedFd::from(stderr).into())),
            Err(LaunchError::Supervisor(error)) => {
                let mut complaint = String::new();
                let _ = stderr.read_to_string(&mut complaint);
                let cause = complaint.lines().next().map_or_else(|| format!("bwrap: {error}"), str::to_owned);
                Err(CopyError::Unavailable(format!("{cause} ({HOW_TO_ENABLE})")))
            }
            Err(LaunchError::Unenforceable(cause)) => Err(CopyError::Unavailable(cause)),
            Err(error) => Err(error.into()),
        }
    }

    /// How the copy differs from the real folders, by path. Call it once the server has ended.
    pub fn changes(&mut self) -> Result<Vec<Change>, CopyError> {
        let mut differences = Vec::new();
        for layer in &self.layers {
            changes::compare(&layer.upper, &layer.original, &mut differences)?;
        }
        differences.retain(|it| !self.is_only_planted(it));
        // Stable, so that a deletion stays before the creation that replaces it.
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        self.differences = differences;
        Ok(changes::describe(&self.differences, &self.noise))
    }

    /// Applies what [`Self::changes`] returned.
    pub(crate) fn commit(self) -> Result<(), CopyError> {
        commit::apply(&self.differences, self.made)
    }

    fn is_only_planted(&self, difference: &Difference) -> bool {
        self.planted.iter().any(|(path, stamp)| match path == &difference.path {
            true => self.in_upper(path).and_then(Stamp::at) == *stamp,
            false => path.starts_with(&difference.path),
        })
    }

    fn in_upper(&self, path: &Path) -> Option<PathBuf> {
        self.layers.iter().find_map(|layer| Some(layer.upper.join(path.strip_prefix(&layer.original).ok()?)))
    }
}

impl Drop for ThrowawayCopy {
    /// The kernel and the command may leave folders that even their owner cannot enter.
    fn drop(&mut self) {
        let mut pending = vec![self.scratch.path().to_owned()];
        while let Some(folder) = pending.pop() {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            pending.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
        }
    }
}

/// The outermost of the folders that can be overlaid.
fn coverable(folders: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let table = String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?).into_owned();
    let mounts: Vec<PathBuf> =
        table.lines().filter_map(|line| line.split(' ').nth(4)).map(|path| path.replace("\\040", " ").into()).collect();
    let wanted = folders.iter().cloned().chain([std::env::temp_dir()]);
    let mut folders: Vec<_> = wanted.filter_map(|folder| folder.canonicalize().ok()).collect();
    folders
        .retain(|folder| folder.is_dir() && !mounts.iter().any(|mount| mount != folder && mount.starts_with(folder)));
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(folders)
}
