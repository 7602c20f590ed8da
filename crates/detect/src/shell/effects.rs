//! Records what programs do to files and to the network.

use std::net::IpAddr;

use super::options::listed;
use super::value::{self, Hole, Origin, Value, base_name, fill};
use super::walk::{Machine, Shell};
use super::{Access, Contact, Danger, FileUse, Hazard, Run, RunKind, Transfer};
use crate::path::below;

const HARMLESS_DEVICES: &str = "null zero full random urandom stdin stdout stderr tty fd pts";
const DISKS: [&str; 12] = ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "md", "dm-", "mem"];

impl Shell<'_> {
    /// Records a read, and returns what is known of the content.
    pub fn read(&mut self, file: &Value, recursive: bool) -> Value {
        if let Some(address) = socket_address(file) {
            return Value::computed(self.contact(&address, false));
        }
        self.touch(file, Access::Read, recursive);
        self.content(file)
    }

    pub fn content(&mut self, file: &Value) -> Value {
        let path = self.locate(file);
        if let Some(content) = self.written.get(&path).cloned() {
            self.spend(content.text.len());
            return content;
        }
        if path == "/dev/null" {
            return Value::default();
        }
        let mut content = Value::hole(Hole::Content, "");
        // Only what was unpacked into a folder of its own: the working folder is full of the project's files.
        let folders = path.rmatch_indices('/').map(|(end, _)| &path[..end]).take(16);
        if let Some(origin) =
            folders.filter(|&folder| folder != self.surroundings.directory).find_map(|folder| self.folders.get(folder))
        {
            content.origin.absorb(origin);
        }
        content.origin.add_file(path.into());
        content
    }

    pub fn write(&mut self, file: &Value, content: Value) {
        if let Some(address) = socket_address(file) {
            self.contact(&address, true);
            return self.transfer(None, &content.origin, false);
        }
        let path = self.locate(file);
        if is_harmless_device(&path) || file.text == "-" || !self.spend(content.text.len()) {
            return;
        }
        self.touch(file, Access::Write, false);
        self.transfer(Some(&path), &content.origin, false);
        self.written.insert(path, content);
    }

    pub fn append(&mut self, file: &Value, more: &Value) {
        let path = self.locate(file);
        let earlier = self.written.remove(&path);
        self.write(file, more.clone());
        if let Some(mut content) = earlier {
            content.append(more);
            self.written.insert(path, content);
        }
    }

    /// `first_run` is where the runs of the redirected command start.
    pub fn redirect_output(&mut self, target: &Value, content: Value, appends: bool, first_run: usize) {
        if let Some(address) = socket_address(target) {
            let peer = host_of(&address.shown()).to_owned();
            if self.analysis.runs[first_run..].iter().any(|run| super::programs::is_shell(&run.words[0])) {
                self.hazard(Danger::RemoteShell, &peer);
            }
            self.socket = Some(peer);
        }
        if appends { self.append(target, &content) } else { self.write(target, content) }
    }

    /// Records that an archive with this origin is unpacked into `folder`.
    pub fn unpack(&mut self, folder: &Value, origin: &Origin) {
        let path = self.locate(folder);
        self.touch(folder, Access::Write, false);
        self.transfer(Some(&path), origin, true);
        self.folders.entry(path).or_default().absorb(origin);
    }

    pub fn transfer(&mut self, to: Option<&str>, origin: &Origin, unpacked: bool) {
        let has_source = origin.download.is_some() || !origin.files.is_empty();
        if has_source && self.scope.machine == Machine::Local && to.map_or(origin.encoded, value::is_known) {
            self.spend(origin.files.iter().map(|file| file.len()).sum());
            self.analysis.transfers.push(Transfer {
                to: to.map(String::from),
                from: origin.files.iter().filter(|file| value::is_known(file)).map(|file| file.to_string()).collect(),
                download: origin.download.as_deref().map(String::from),
                encoded: origin.encoded,
                unpacked,
                text: None,
            });
        }
    }

    /// Records the files whose whole text the command spells out.
    pub fn transfer_texts(&mut self) {
        let spelled = self.written.drain().filter(|(path, content)| {
            path.starts_with('/')
                && !is_harmless_device(path)
                && content.origin.files.is_empty()
                && !content.text.is_empty()
                && !value::starts_unknown(&content.text)
        });
        let mut texts: Vec<_> = spelled.map(|(path, content)| (path, content.shown())).collect();
        texts.sort_unstable();
        self.analysis.transfers.extend(texts.into_iter().map(|(path, text)| Transfer {
            to: Some(path),
            text: Some(text),
            ..Transfer::default()
        }));
    }

    /// Records an access to `file`, from every folder that the shell may be in.
    pub fn touch(&mut self, file: &Value, access: Access, recursive: bool) {
        if file.text.is_empty() || file.text == "-" {
            return;
        }
        let mut places = vec![(self.scope.directory.clone(), None)];
        if !file.text.starts_with('/') {
            // A `cd` that fails is an accident, and matters only where the result cannot be undone.
            let matters = |(_, missing): &&(_, Option<_>)| missing.is_none() || access == Access::Delete;
            places.extend(self.scope.fallbacks.iter().filter(matters).cloned());
        }
        for (directory, if_missing) in places {
            let mut path = join(&directory, &file.text);
            // The disk does not have the links yet that this command makes.
            for (link, target) in self.links.iter().rev() {
                if let Some(inside) = below(&path, link).filter(|inside| !inside.is_empty() || file.text.ends_with('/'))
                {
                    path = join(target, inside);
                }
            }
            if !self.spend(path.len() + 32) || is_harmless_device(&path) {
                continue;
            }
            let pattern = file.pattern || path.contains("/**/");
            let if_missing = if_missing.as_deref().filter(|folder| value::is_known(folder)).map(String::from);
            self.record(FileUse { written: file.shown(), path, access, recursive, pattern, if_missing });
        }
    }

    fn record(&mut self, mut file: FileUse) {
        // Reading all that `find` finds is reading the folder, which takes no search of the disk to judge.
        if let Some(folder) = file.path.strip_suffix("/**/*").filter(|_| file.access == Access::Read) {
            let path = if folder.is_empty() { "/" } else { folder }.to_owned();
            file = FileUse { pattern: path.contains(['*', '?', '[']), recursive: true, path, ..file };
        }
        let destroys = file.access == Access::Delete && (file.recursive || file.pattern);
        let is_disk =
            file.path.strip_prefix("/dev/").is_some_and(|device| DISKS.iter().any(|disk| device.starts_with(disk)));
        if matches!(file.access, Access::Write | Access::Delete) && is_disk {
            self.hazard(Danger::Disk, &file.written);
        } else if file.access == Access::Write && file.path == "/proc/sysrq-trigger" {
            self.hazard(Danger::Shutdown, &file.written);
        }
        if self.scope.machine != Machine::Local {
            if destroys && self.is_vital_elsewhere(&file.path) {
                self.hazard(Danger::Infrastructure, format!("rm {}", file.written));
            }
            return;
        }
        if !value::is_known(&file.path) {
            if destroys && self.may_widen(&file.path) {
                return self.hazard(Danger::UncertainDeletion, &file.written);
            }
            // Whatever folder comes first, a hidden folder below it may well be the one in the home folder.
            if value::starts_unknown(&file.path) {
                let hidden = file.path.find('/').map(|slash| &file.path[slash..]).filter(|rest| rest.starts_with("/."));
                let Some(hidden) = hidden.filter(|_| file.access != Access::Delete) else { return };
                file.path = format!("{}{hidden}", self.surroundings.home);
            }
            if !value::is_known(&file.path) {
                // One unknown name is not all the names in its folder.
                let is_one_name = file.access == Access::Delete && !destroys;
                let filled = fill(&file.path, |_, _| if is_one_name { "_" } else { "*" });
                (file.path, file.pattern) = (filled, file.pattern || !is_one_name);
            }
        }
        self.analysis.files.push(file);
    }

    /// Whether deleting a path with unknown parts could take much more than was meant.
    fn may_widen(&self, path: &str) -> bool {
        let emptied = fill(path, |hole, _| if hole == Hole::Filled { "x" } else { "" });
        let names_nothing = |component: &str| {
            !value::is_known(component)
                && fill(component, |hole, _| if hole == Hole::Filled { "x" } else { "" }).trim_matches('*').is_empty()
        };
        let Some(vanishing) = path.split('/').position(names_nothing) else { return false };
        // Inside a folder of the project, the path guard judges the widest reading.
        let project = self.surroundings.directory;
        let is_contained =
            emptied.strip_prefix(project).is_some_and(|rest| rest.starts_with('/') && !rest.contains(".."));
        !(is_contained && vanishing > project.split('/').count())
    }

    /// On another machine nothing can be looked up, so only paths near the top count as vital.
    fn is_vital_elsewhere(&self, path: &str) -> bool {
        let path = fill(path, |_, _| "");
        let below_home = path.strip_prefix(self.surroundings.home);
        let components: Vec<_> =
            below_home.unwrap_or(&path).split('/').filter(|name| !name.trim_matches('*').is_empty()).collect();
        let most = match self.scope.machine {
            Machine::Remote if below_home.is_none() => 3,
            _ => usize::from(below_home.is_none()),
        };
        components.len() <= most && components.first() != Some(&"tmp")
    }

    /// The absolute path of `file`, which may have unknown parts.
    pub fn locate(&self, file: &Value) -> String {
        join(&self.scope.directory, &file.text)
    }

    /// Records a contact, and returns the origin of whatever comes back.
    pub fn contact(&mut self, address: &Value, sends: bool) -> Origin {
        let shown = address.shown();
        let host = host_of(&shown);
        let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        let origin = Origin { download: Some(host.into()), ..Origin::default() };
        // Another machine's loopback is not ours.
        if !shown.is_empty() && (self.scope.machine == Machine::Local || !is_loopback) && self.spend(shown.len()) {
            let carries_data = value::has(&address.text, Hole::Computed) || value::has(&address.text, Hole::Content);
            let carries_variable = !address.is_known() && !value::starts_unknown(&address.text);
            self.analysis.contacts.push(Contact { address: shown, sends: sends || carries_data || carries_variable });
        }
        origin
    }

    pub fn ran(&mut self, words: Vec<String>, kind: RunKind) {
        self.analysis.runs.push(Run { words, kind });
    }

    pub fn hazard(&mut self, danger: Danger, subject: impl AsRef<str>) {
        const LONGEST_SUBJECT: usize = 120;
        // A container has its own users, services and schedules.
        if self.scope.machine != Machine::Container
            || !matches!(danger, Danger::Privilege | Danger::Persistence | Danger::Shutdown)
        {
            let subject = subject.as_ref().chars().take(LONGEST_SUBJECT).collect();
            self.analysis.hazards.push(Hazard { danger, subject });
        }
    }
}

/// Joins and tidies a path. `..` stays, since the folder before it may be a symlink.
fn join(directory: &str, path: &str) -> String {
    let is_rooted = path.starts_with('/') || value::starts_unknown(path);
    let whole = if is_rooted { path.into() } else { format!("{directory}/{path}") };
    let components: Vec<_> = whole.split('/').filter(|component| !matches!(*component, "" | ".")).collect();
    format!("{}{}", if whole.starts_with('/') { "/" } else { "" }, components.join("/"))
}

fn is_harmless_device(path: &str) -> bool {
    let device = path.strip_prefix("/dev/").filter(|device| !device.contains("..") && device.matches('/').count() <= 1);
    device.is_some_and(|device| listed(HARMLESS_DEVICES, device.split('/').next().unwrap_or_default()))
}

/// The `host:port` that bash connects to for `/dev/tcp/host/port`.
fn socket_address(file: &Value) -> Option<Value> {
    let address = file.text.strip_prefix("/dev/tcp/").or_else(|| file.text.strip_prefix("/dev/udp/"))?;
    Some(file.with_text(address.replacen('/', ":", 1)))
}

/// The host of a URL or of `user@host:port`, without any credentials.
pub fn host_of(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = base_name(rest.split(['/', '?', '#']).next().unwrap_or_default());
    let host = authority.rsplit('@').next().unwrap_or_default();
    match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next().unwrap_or_default(),
        None => host.split(':').next().unwrap_or_default(),
    }
}
