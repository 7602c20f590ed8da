//! Where a server's code comes from.

use std::fmt;
use std::path::{Component, Path};

use super::installed;

/// Words that say nothing about which server this is.
const GENERIC: [&str; 5] = ["mcp", "server", "cli", "stdio", "js"];
const ENTRY_FILES: [&str; 7] = ["index", "main", "__main__", "cli", "mod", "run", "start"];
const BUILD_FOLDERS: [&str; 6] = ["dist", "build", "src", "lib", "bin", "out"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Npm,
    Python,
    Image,
    /// Code that a launcher fetches from an address.
    Address,
    /// A script, program or project folder on this machine.
    Local,
}

impl Kind {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Npm => "npm package ",
            Self::Python => "Python package ",
            Self::Image => "image ",
            Self::Address | Self::Local => "",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Source {
    pub(super) kind: Kind,
    /// The same for every version.
    pub(super) id: String,
    /// As far as it is known before the server runs.
    pub(super) version: Option<String>,
    /// The host of the remote server, if this is only a bridge to one.
    pub(super) upstream: Option<String>,
}

impl Source {
    fn new(kind: Kind, id: &str, version: Option<&str>) -> Self {
        Self { kind, id: id.into(), version: version.map(Into::into), upstream: None }
    }

    /// Reads `name`, `@scope/name@1.2.3`, a path or an address.
    pub(super) fn npm(spec: &str, directory: &Path) -> Self {
        let spec = spec.strip_prefix("npm:").unwrap_or(spec);
        Self::elsewhere(spec, directory).unwrap_or_else(|| {
            let (name, version) = spec.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((spec, ""));
            // A Deno specifier may go on with a file of the package.
            Self::new(Kind::Npm, name, version.split('/').next().filter(|version| is_release(version)))
        })
    }

    /// Reads a requirement such as `name[extra]==1.2`, a path or an address. Its version is taken from what runs.
    pub(super) fn python(spec: &str, directory: &Path) -> Self {
        Self::elsewhere(spec.rsplit(' ').next().unwrap_or(spec), directory).unwrap_or_else(|| {
            let name = spec.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next().unwrap_or(spec);
            Self::new(Kind::Python, &installed::python_name(name), None)
        })
    }

    /// Reads `registry:port/name:tag@digest`.
    pub(super) fn image(reference: &str) -> Self {
        let last = reference.rfind('/').unwrap_or(0);
        let end = reference[last..].find([':', '@']).map_or(reference.len(), |end| last + end);
        let name = reference[..end].trim_start_matches("docker.io/");
        Self::new(Kind::Image, name, Some(reference.get(end + 1..).unwrap_or("latest")))
    }

    /// A file of an installed package stands for that package. Any other has a version only if its path names one.
    pub(super) fn local(path: &Path) -> Self {
        if let Some((name, version)) = installed::npm_package(path) {
            return Self::new(Kind::Npm, &name, Some(&version));
        }
        let mut plain = std::path::PathBuf::new();
        for component in path.components() {
            match component {
                Component::ParentDir => drop(plain.pop()),
                other => plain.push(other),
            }
        }
        let path = plain.to_string_lossy();
        let numbers = path.split(|c: char| !c.is_ascii_digit() && c != '.').map(|number| number.trim_matches('.'));
        match numbers.rev().find(|number| is_release(number)) {
            Some(version) => Self::new(Kind::Local, &path.replace(version, "*"), Some(version)),
            None => Self::new(Kind::Local, &path, None),
        }
    }

    /// A path or an address, where a launcher also takes a package.
    pub(super) fn elsewhere(spec: &str, directory: &Path) -> Option<Self> {
        if spec.starts_with('.') || Path::new(spec).is_absolute() {
            return Some(Self::local(&directory.join(spec)));
        }
        // The user, password and query of an address are left behind.
        let url = url::Url::parse(spec).ok()?;
        let (path, revision) = url.path().split_once('@').map_or((url.path(), None), |(path, at)| (path, Some(at)));
        let id = format!("{}{}", url.host_str().unwrap_or_default(), path.trim_end_matches(".git"));
        Some(Self::new(Kind::Address, &id, revision.or(url.fragment().filter(|fragment| !fragment.contains('=')))))
    }

    /// What people would call it.
    pub(super) fn name(&self) -> String {
        let name = match &self.upstream {
            Some(host) => host.clone(),
            None if self.kind == Kind::Local => local_name(Path::new(&self.id)),
            None => short_name(&self.id),
        };
        if name.is_empty() { "server".into() } else { name }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.label(), self.id)?;
        self.upstream.iter().try_for_each(|host| write!(f, " for {host}"))
    }
}

/// `@playwright/mcp` needs its scope, and `@modelcontextprotocol/server-git` does not.
fn short_name(package: &str) -> String {
    let mut parts = package.trim_start_matches('@').rsplit('/');
    match (parts.next().unwrap_or_default(), parts.next()) {
        (name, Some(scope)) if name.split('-').all(|word| GENERIC.contains(&word)) => format!("{scope}-{name}"),
        (name, _) => name.into(),
    }
}

fn local_name(path: &Path) -> String {
    let stem = if path.is_dir() { path.file_name() } else { path.file_stem() };
    let stem = stem.unwrap_or_default().to_string_lossy();
    if !ENTRY_FILES.contains(&&*stem) {
        return stem.trim_end_matches(['*', '-', '_']).into();
    }
    let is_build_folder = |folder: &&Path| BUILD_FOLDERS.iter().any(|name| folder.ends_with(name));
    let project = path.ancestors().skip(1).find(|folder| !is_build_folder(folder)).unwrap_or(path);
    match installed::manifest(project) {
        Some((name, _)) => short_name(&name),
        None => project.file_name().map_or(stem, |name| name.to_string_lossy()).into(),
    }
}

/// Whether `text` names one release, as `1.2.3` and `1.2.3-beta.1` do.
fn is_release(text: &str) -> bool {
    let numbers: Vec<_> = text.split(['-', '+']).next().unwrap_or(text).split('.').collect();
    numbers.len() == 3 && numbers.iter().all(|number| number.parse::<u64>().is_ok())
}
