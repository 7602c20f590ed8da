//! Loads the policy files, and again whenever they change.

mod cache;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use callgate_engine::Caller;
use callgate_engine::circumstances::Layers;
use callgate_engine::event::Order;
use callgate_policy::{Policy, PolicyError, Transcripts};
use parking_lot::{Mutex, RwLock};

use crate::{Gate, GateError, Home, Result};
use cache::Cache;

/// A project's own policy, relative to the project.
pub const PROJECT_POLICY: &str = ".callgate/policy.yaml";

/// Editors empty a file before they write it, so an empty one is believed only after this long.
const SAVE_TIME: Duration = Duration::from_secs(1);

/// The policies in force at one moment.
#[derive(Debug, Default)]
pub struct Rulebook {
    /// The user's policy, with the project's laid over it if the user trusts that.
    pub policy: Arc<Policy>,
    /// The same with an untrusted project's laid over it. Calls must pass both, so it can only tighten.
    pub tightening: Option<Policy>,
    /// The local user.
    pub caller: Caller,
    /// What was laid over the user's policy.
    pub layers: Layers,
    pub project_text: Option<String>,
}

impl Rulebook {
    pub fn new(policy: Policy, user: &str) -> Self {
        let identity = policy.caller.clone();
        let caller = Caller {
            user: identity.user.unwrap_or_else(|| user.into()),
            scopes: identity.scopes,
            context: identity.context,
            owns: identity.owns.into_iter().collect(),
            ..Caller::default()
        };
        Self { policy: Arc::new(policy), caller, ..Self::default() }
    }

    /// Lays a project's policy over the user's. Each comes as the name of its file and its text.
    pub fn layered(
        own: Option<(&str, &str)>,
        project: Option<(&str, &str)>,
        layers: Layers,
        user: &str,
        transcripts: Option<&dyn Transcripts>,
    ) -> std::result::Result<Self, PolicyError> {
        let parse = |files: Vec<_>| Policy::parse_layers_with(&files, layers.environment.as_deref(), transcripts);
        let layered = parse(own.into_iter().chain(project).collect())?;
        let rulebook = if project.is_some() && !layers.trusted {
            Self { tightening: Some(layered), ..Self::new(parse(own.into_iter().collect())?, user) }
        } else {
            Self::new(layered, user)
        };
        Ok(Self { layers, project_text: project.map(|(_, text)| text.into()), ..rulebook })
    }
}

pub(crate) struct Policies {
    files: Option<Files>,
    current: RwLock<Arc<Rulebook>>,
}

struct Files {
    user: PathBuf,
    /// The user named this file, or it has been seen, so it must exist.
    required: AtomicBool,
    project: PathBuf,
    environment: Option<String>,
    local_user: String,
    /// The files as they were when last read, successfully or not.
    seen: Mutex<Option<Stamps>>,
}

#[derive(Clone, PartialEq)]
struct Stamps {
    user: Option<(SystemTime, u64)>,
    project: Option<(SystemTime, u64)>,
    trusted: Option<String>,
}

impl Policies {
    pub(crate) fn fixed(rulebook: Arc<Rulebook>) -> Self {
        Self { files: None, current: RwLock::new(rulebook) }
    }

    pub(crate) fn from_files(
        home: &Home,
        named: Option<PathBuf>,
        directory: &Path,
        environment: Option<String>,
        local_user: String,
    ) -> Self {
        let (required, user) = (AtomicBool::new(named.is_some()), named.unwrap_or_else(|| home.policy()));
        let is_project = |file: &PathBuf| file.exists() && *file != home.policy();
        let nearest = directory.ancestors().map(|folder| folder.join(PROJECT_POLICY)).find(is_project);
        let project = nearest.unwrap_or_else(|| directory.join(PROJECT_POLICY));
        let files = Files { user, required, project, environment, local_user, seen: Mutex::new(None) };
        Self { files: Some(files), current: RwLock::default() }
    }

    pub(crate) fn current(&self) -> Arc<Rulebook> {
        self.current.read().clone()
    }
}

impl Gate {
    /// The policies in force, reloaded if a file has changed. A broken edit keeps the last good ones.
    pub fn rulebook(&self) -> Arc<Rulebook> {
        self.reloaded(self.load_policies())
    }

    /// As [`rulebook`](Self::rulebook), but it never waits for the log: a project stays as trusted as it last was.
    pub fn rulebook_from_files(&self) -> Arc<Rulebook> {
        self.reloaded(self.load_files(false))
    }

    /// The local user, by the policy as last loaded.
    pub fn local_user(&self) -> String {
        self.policies.current().caller.user.clone()
    }

    fn reloaded(&self, outcome: Result<()>) -> Arc<Rulebook> {
        if let Err(error) = outcome {
            self.notify(&format!("keeping the last good policy: {error}"));
        }
        self.policies.current()
    }

    /// The user's policy file and the project's, whether or not they exist.
    pub fn policy_files(&self) -> Option<(&Path, &Path)> {
        self.policies.files.as_ref().map(|files| (files.user.as_path(), files.project.as_path()))
    }

    /// Lets the project's policy, as it is now, loosen the user's. Returns its path.
    pub fn trust_project_policy(&self, by: &str) -> Result<PathBuf> {
        let (_, file) = self.policy_files().ok_or_else(|| GateError::Inapplicable("there is no project".into()))?;
        let digest = self.policy_digest(&self.read_policy(file)?)?;
        self.order(Order::Trust { file: crate::home::real(file), digest }, by)?;
        Ok(file.into())
    }

    pub(crate) fn load_policies(&self) -> Result<()> {
        self.load_files(true)
    }

    fn load_files(&self, asks_log: bool) -> Result<()> {
        let Some(files) = &self.policies.files else { return Ok(()) };
        let mut stamps = Stamps { user: stamp(&files.user), project: stamp(&files.project), trusted: None };
        if stamps.project.is_some() && asks_log {
            let file = crate::home::real(&files.project);
            stamps.trusted = self.standing().ok().and_then(|mut standing| standing.trusted.remove(&file));
        }
        let mut seen = files.seen.lock();
        if stamps.project.is_some() && !asks_log {
            stamps.trusted = seen.as_ref().and_then(|seen| seen.trusted.clone());
        }
        let being_saved = |file: Option<(SystemTime, u64)>| {
            file.is_some_and(|(modified, size)| size == 0 && modified.elapsed().is_ok_and(|age| age < SAVE_TIME))
        };
        if seen.as_ref().is_some_and(|seen| *seen == stamps || being_saved(stamps.user) || being_saved(stamps.project))
        {
            return Ok(());
        }
        // A user's file that has vanished is an error like any other: deleting it must not switch its rules off.
        *seen = Some(stamps.clone());
        let user = files.required.fetch_or(stamps.user.is_some(), Ordering::Relaxed) || stamps.user.is_some();
        let user = user.then(|| self.read_policy(&files.user)).transpose()?;
        let project = stamps.project.map(|_| self.read_policy(&files.project)).transpose()?;

        let names = [files.user.display().to_string(), files.project.display().to_string()];
        let digest = project.as_ref().and_then(|text| self.policy_digest(text).ok());
        let trusted = digest.is_some() && stamps.trusted == digest;
        let layers = Layers { environment: files.environment.clone(), project: digest, trusted };
        let named = |index: usize| Some(names[index].as_str());
        let (user, project) = (named(0).zip(user.as_deref()), named(1).zip(project.as_deref()));
        let is_large = [user, project].iter().flatten().any(|(_, text)| text.len() >= cache::LARGE_BYTES);
        let home = self.home.as_ref().filter(|_| is_large);
        let cache = home.and_then(|home| Some(Cache { folder: home.folder(), key: self.key().ok()? }));
        let rulebook = Rulebook::layered(user, project, layers, &files.local_user, cache.as_ref().map(|it| it as _))?;
        *self.policies.current.write() = Arc::new(rulebook);
        Ok(())
    }

    fn policy_digest(&self, text: &str) -> Result<String> {
        Ok(self.key()?.hash("policy", text.as_bytes()).to_string())
    }

    fn read_policy(&self, path: &Path) -> Result<String> {
        // A file may raise the limit for itself, so the parser applies it; this only stops an endless read.
        let most = self.policy().settings.limits.policy_bytes.saturating_mul(16) as u64;
        let read = || match fs::metadata(path)? {
            file if !file.is_file() => Err(io::Error::other("it is not a regular file")),
            file if file.len() > most => Err(io::Error::other("it is larger than `limits.policy_bytes`")),
            _ => fs::read_to_string(path),
        };
        read().map_err(|cause| GateError::File { path: path.into(), cause })
    }
}

/// A file that exists but cannot be examined gets a stamp too, so that reading it reports the cause.
fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    match fs::metadata(path) {
        Ok(file) => Some((file.modified().unwrap_or(SystemTime::UNIX_EPOCH), file.len())),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => None,
        Err(_) => Some((SystemTime::UNIX_EPOCH, u64::MAX)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;

    #[test]
    fn edits_are_seen_without_the_log_and_an_edited_project_is_not_trusted() {
        let folder = tempfile::tempdir().unwrap();
        let (directory, project) = (folder.path().to_owned(), folder.path().join(PROJECT_POLICY));
        fs::create_dir(project.parent().unwrap()).and_then(|()| fs::write(&project, "tools: {a: ask}")).unwrap();
        let (home, notify) = (Home::at(directory.join("state")), Box::new(|text: &str| panic!("{text}")));
        let options = Options { home, policy: None, environment: None, directory, user: "ada".into(), notify };
        let gate = Gate::open(options).unwrap();
        gate.trust_project_policy("ada").unwrap();
        assert!(!gate.rulebook_from_files().layers.trusted, "only the log knows of it");
        assert!(gate.rulebook().layers.trusted && gate.rulebook_from_files().layers.trusted);

        fs::write(&project, "tools: {a: allow}").unwrap();
        let edited = gate.rulebook_from_files();
        assert_eq!((edited.project_text.as_deref(), edited.layers.trusted), (Some("tools: {a: allow}"), false));
    }
}
