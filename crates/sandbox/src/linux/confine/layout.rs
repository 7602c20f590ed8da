//! Which paths a server may read and write.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::rules::{Rules, Standing, prefix, resolved, spellings, spellings_by};
use crate::linux::wire::Plan;
use crate::{Confinement, Launch};

/// What any program needs when it is narrowed to some folders.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf", "/opt", "/nix", "/proc", "/sys",
];
#[rustfmt::skip]
const DEVICES: &[&str] = &[
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts",
];

/// What a program needs in the home folder to start a server at all.
struct Launcher {
    names: &'static [&'static str],
    settings: &'static [&'static str],
    caches: &'static [&'static str],
}

const LAUNCHERS: &[Launcher] = &[
    Launcher {
        names: &["npx", "npm", "pnpm", "pnpx", "yarn", "bunx"],
        settings: &[".npmrc", ".yarnrc.yml"],
        caches: &[".npm", ".cache/pnpm", ".local/share/pnpm", ".bun/install"],
    },
    Launcher { names: &["uv", "uvx"], settings: &[".config/uv"], caches: &[".cache/uv", ".local/share/uv"] },
    Launcher { names: &["ssh"], settings: &[".ssh"], caches: &[] },
];

#[derive(Default, Clone)]
pub struct Layout {
    pub read: Rules,
    pub write: Rules,
}

impl Layout {
    pub fn new(plan: &Plan, confinement: &Confinement) -> Self {
        let mut layout = Self::default();
        for path in protected_spellings(&confinement.unreadable) {
            layout.read.set(&path, false);
            // Or it could be moved to where it can be read.
            layout.write.set(&path, false);
        }
        for path in protected_spellings(&confinement.unwritable) {
            layout.write.set(&path, false);
        }
        let protected = layout.clone();

        let launcher =
            LAUNCHERS.iter().find(|it| it.names.iter().any(|name| Path::new(&plan.launch.program).ends_with(name)));
        let in_home = |names: &'static [&str]| {
            confinement.home.iter().flat_map(move |home| names.iter().map(|name| home.join(name)))
        };
        // What is in reach by default never lifts a protection.
        let (mut readable, mut writable) = (Vec::new(), Vec::new());
        if let Some(copied) = &plan.copied {
            // Read-only mounts would still let a write through to a named pipe of the host.
            layout.write.set(Path::new("/"), false);
            writable.extend(copied.iter().cloned().chain(["/dev".into()]));
        } else if let Some(folders) = &confinement.folders {
            layout.read.set(Path::new("/"), false);
            layout.write.set(Path::new("/"), false);
            readable.extend(SYSTEM.iter().map(PathBuf::from).chain(installation(&plan.launch)));
            writable.extend(folders.iter().cloned().chain(DEVICES.iter().map(PathBuf::from)));
            writable.extend(in_home(launcher.map_or(&[], |launcher| launcher.caches)));
        }
        reach(&mut layout.read, &protected.read, readable.iter().chain(&writable));
        reach(&mut layout.write, &protected.write, writable.iter());

        // A package runner finds its cache by the registry in its settings, so it needs those in a copy too.
        let settings: Vec<_> =
            in_home(launcher.filter(|it| plan.copied.is_none() || !it.caches.is_empty()).map_or(&[], |it| it.settings))
                .collect();
        for path in confinement.readable.iter().chain(&confinement.writable).chain(&settings) {
            grant(&mut layout.read, &protected.read, path);
        }
        let is_copied =
            |path: &Path| plan.copied.as_ref().is_none_or(|all| all.iter().any(|it| resolved(path).starts_with(it)));
        for path in confinement.writable.iter().filter(|path| is_copied(path)) {
            grant(&mut layout.write, &protected.write, path);
        }
        layout
    }

    /// Allows everything in a folder of the supervisor's own making.
    pub fn open(&mut self, folder: &Path) {
        let folder = resolved(folder);
        self.read.set(&folder, true);
        self.write.set(&folder, true);
    }
}

/// Where the server's program is, before links are followed.
pub fn find_program(launch: &Launch) -> Option<PathBuf> {
    if launch.program.as_encoded_bytes().contains(&b'/') {
        return std::path::absolute(launch.directory.clone().unwrap_or_default().join(&launch.program)).ok();
    }
    search_path().map(|folder| folder.join(&launch.program)).find(|path| path.is_file())
}

/// Links on the way to a protected path are held as well, or one could be pointed elsewhere.
fn protected_spellings(paths: &[PathBuf]) -> Vec<PathBuf> {
    // Hundreds of these paths share their first steps.
    let mut targets = HashMap::new();
    let mut target_of =
        |step: &Path| targets.entry(step.as_os_str().to_owned()).or_insert_with(|| step.read_link().ok()).clone();
    let mut all: Vec<_> = paths.iter().flat_map(|path| spellings_by(path, &mut target_of)).collect();
    // These differ for each process, and a start-up file is often a link to a device.
    all.retain(|path| path.is_absolute() && !["/proc", "/sys"].iter().chain(DEVICES).any(|it| path.starts_with(it)));
    all
}

fn reach<'a>(rules: &mut Rules, protected: &Rules, paths: impl Iterator<Item = &'a PathBuf>) {
    for path in paths.map(|path| resolved(path)).filter(|path| !matches!(protected.standing(path), Standing::Denied(_)))
    {
        rules.set(&path, true);
    }
}

/// A grant opens only the place that it names: a link, perhaps left by a server, cannot carry it into another.
fn grant(rules: &mut Rules, protected: &Rules, path: &Path) {
    let target = resolved(path);
    let named_place = spellings(path).first().and_then(|written| match protected.standing(written) {
        Standing::Denied(depth) => Some(resolved(&prefix(written, depth))),
        _ => None,
    });
    if !matches!(protected.standing(&target), Standing::Denied(_))
        || named_place.is_some_and(|it| target.starts_with(it))
    {
        rules.set(&target, true);
    }
}

/// The program, the files on its command line, and what is installed beside it and along `PATH`.
fn installation(launch: &Launch) -> Vec<PathBuf> {
    let program = find_program(launch);
    let interpreter = program.as_deref().and_then(interpreter_of);
    let programs: Vec<_> = program.iter().chain(&interpreter).flat_map(|program| spellings(program)).collect();
    let mut paths = programs.clone();
    for folder in programs.iter().filter_map(|program| program.parent().map(Path::to_owned)).chain(search_path()) {
        if folder.ends_with("bin") {
            paths.extend(["bin", "lib", "lib64", "libexec", "pyvenv.cfg"].map(|name| folder.with_file_name(name)));
        } else if folder.ends_with("shims") {
            paths.extend(folder.parent().map(Path::to_owned));
        } else if folder.ends_with("node_modules/.bin") {
            paths.push(folder.with_file_name(""));
        }
    }
    let directory = launch.directory.clone().or_else(|| env::current_dir().ok()).unwrap_or_default();
    paths.extend(launch.arguments.iter().map(|argument| directory.join(argument)).filter(|path| path.is_file()));
    let packages: Vec<_> = (paths.iter())
        .filter_map(|path| {
            path.ancestors().filter(|folder| folder.ends_with("node_modules")).last().map(Path::to_owned)
        })
        .collect();
    paths.extend(packages);
    paths
}

/// The program on a script's `#!` line, which a virtual environment keeps outside `PATH`.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(256)).read_line(&mut line).ok()?;
    let interpreter = Path::new(line.strip_prefix("#!")?.split_whitespace().next()?);
    (interpreter.is_file() && interpreter.parent()?.ends_with("bin")).then(|| interpreter.into())
}

fn search_path() -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().filter(|folder| folder.is_absolute())
}
