//! What package managers have left on the disk.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

const LARGEST_MANIFEST: u64 = 1 << 20;

/// The name and version in the `package.json` of `folder`.
pub(super) fn manifest(folder: &Path) -> Option<(String, String)> {
    let manifest = read_json(&folder.join("package.json"))?;
    Some((manifest["name"].as_str()?.into(), manifest["version"].as_str().unwrap_or_default().into()))
}

/// The installed npm package that holds `file`. A package that is only linked in is someone's own work.
pub(super) fn npm_package(file: &Path) -> Option<(String, String)> {
    let is_modules = |folder: Option<&Path>| folder.is_some_and(|folder| folder.ends_with("node_modules"));
    let real = file.canonicalize().ok()?;
    let is_package = |folder: &&Path| is_modules(folder.parent()) || is_modules(folder.parent().and_then(Path::parent));
    real.ancestors().filter(is_package).filter_map(manifest).next()
}

/// The version of the npm package `name`, if `path` is one of its files or the folder of its commands.
pub(super) fn npm_version(path: &Path, name: &str) -> Option<String> {
    let package = if path.ends_with("node_modules/.bin") { path.with_file_name(name) } else { path.into() };
    npm_package(&package).filter(|(found, _)| found == name).map(|(_, version)| version)
}

/// A Python package's name in its one normal spelling.
pub(super) fn python_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

/// The version of the Python package `name` in the environment of `program`. An editable install is someone's own work.
pub(super) fn python_version(program: &Path, name: &str) -> Option<String> {
    let environment =
        program.parent().filter(|folder| folder.ends_with("bin") || folder.ends_with("Scripts"))?.parent()?;
    let libraries = entries(&environment.join("lib")).filter(|folder| file_name(folder).starts_with("python"));
    let sites = libraries
        .chain([environment.join("Lib")])
        .flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")]);
    let records: Vec<_> =
        sites.flat_map(|site| entries(&site)).filter(|path| file_name(path).ends_with(".dist-info")).collect();
    let is_named = |record: &&PathBuf| {
        file_name(record)
            .rsplit_once('-')
            .is_some_and(|(stem, _)| stem.rsplit_once('-').is_some_and(|(package, _)| python_name(package) == name))
    };
    // A module or a command need not be called like the package that it comes in.
    let provides = |record: &&PathBuf| {
        let (module, command) = (format!("{}/", name.replace('-', "_")), format!("/bin/{name},"));
        let files = read(&record.join("RECORD")).unwrap_or_default();
        files.lines().any(|file| file.starts_with(&module) || file.contains(&command))
    };
    let is_virtual = || environment.join("pyvenv.cfg").exists();
    let record = records.iter().find(is_named).or_else(|| records.iter().filter(|_| is_virtual()).find(provides))?;
    if read_json(&record.join("direct_url.json")).is_some_and(|origin| origin["dir_info"].is_object()) {
        return None;
    }
    Some(file_name(record).strip_suffix(".dist-info")?.rsplit_once('-')?.1.into())
}

/// Whether the project in `directory` holds the source of this Python module.
pub(super) fn is_own_module(directory: &Path, module: &str) -> bool {
    let places = [module.into(), format!("{module}.py"), format!("src/{module}")];
    places.iter().any(|place| directory.join(place).exists())
}

/// Whether `command` comes from a package that is installed in the project's environment.
pub(super) fn in_project_environment(directory: &Path, command: &str) -> bool {
    python_version(&directory.join(".venv/bin").join(command), &python_name(command)).is_some()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn read(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_MANIFEST)?;
    fs::read_to_string(path).ok()
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(read(path)?.trim_start_matches('\u{feff}')).ok()
}
