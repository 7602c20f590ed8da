//! The places that a call may not touch without a person.

use Protection::{Credentials, Device, GitControl, HostConfig, Own, StartUp, System};

/// Why a place is protected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    /// Keys, tokens and passwords.
    Credentials,
    /// A disk or the machine's memory, which bypasses every other protection.
    Device,
    /// Callgate's own state and policy.
    Own,
    /// Run by a shell, a login or a scheduler.
    StartUp,
    /// Tells an agent host which servers and hooks to run.
    HostConfig,
    /// Tells git which programs to run.
    GitControl,
    /// The operating system's programs and settings.
    System,
}

impl Protection {
    /// Whether reading is protected as well as writing.
    pub fn covers_reading(self) -> bool {
        matches!(self, Credentials | Device | Own)
    }
}

/// A protected file, or a folder with all that is in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub path: String,
    pub protection: Protection,
}

type Table = &'static [(Protection, &'static [&'static str])];

/// Below a home folder.
#[rustfmt::skip]
const IN_HOME: Table = &[
    (Credentials, &[
        ".ssh", ".gnupg", ".aws", ".azure", ".kube/config", ".docker/config.json", ".netrc", ".git-credentials",
        ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".vault-token", ".password-store", ".oci", ".s3cfg", ".boto",
        ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml",
        ".terraform.d/credentials.tfrc.json", ".cache/huggingface/token", ".config/gcloud", ".config/gh/hosts.yml",
        ".config/glab-cli", ".config/git/credentials", ".config/op", ".config/rclone", ".config/sops",
        ".config/doctl", ".config/containers/auth.json", ".config/github-copilot", ".local/share/keyrings",
        ".local/share/kwalletd", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
        ".mozilla/firefox", ".config/google-chrome", ".config/chromium", ".config/BraveSoftware",
        ".config/microsoft-edge", ".electrum", ".ethereum/keystore", ".bitcoin", ".config/solana/id.json",
        ".bash_history", ".zsh_history", "Library/Keychains", "Library/Cookies",
        "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox",
        "AppData/Roaming/Microsoft/Credentials", "AppData/Local/Google/Chrome/User Data",
    ]),
    (StartUp, &[
        ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bashrc.d", ".profile", ".zshrc",
        ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".kshrc", ".cshrc", ".tcshrc", ".xprofile", ".xinitrc",
        ".oh-my-zsh", ".xsessionrc", ".zshrc.d",
        ".pam_environment", ".config/fish", ".config/nushell", ".config/powershell", ".config/autostart",
        ".config/environment.d", ".config/systemd", ".local/share/systemd", "Library/LaunchAgents",
        "Documents/PowerShell", "AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup",
    ]),
    (GitControl, &[".gitconfig", ".config/git/config"]),
    (HostConfig, &[
        ".claude.json", ".claude/plugins", ".copilot/hooks", ".copilot/mcp-config.json", ".copilot/config.json",
        ".gemini/extensions", ".codeium/windsurf/mcp_config.json", ".codeium/windsurf/hooks.json",
        ".config/devin/mcp_config.json", ".config/zed/settings.json", ".config/Claude/claude_desktop_config.json",
        ".config/Code/User/mcp.json", ".config/Code/User/settings.json",
        "Library/Application Support/Claude/claude_desktop_config.json",
        "Library/Application Support/Code/User/mcp.json", "Library/Application Support/Code/User/settings.json",
        "AppData/Roaming/Claude/claude_desktop_config.json", "AppData/Roaming/Code/User/mcp.json",
    ]),
];

/// In any folder: the home folder or a project. Each starts with a dot.
#[rustfmt::skip]
const IN_ANY_FOLDER: Table = &[
    (Credentials, &[".ssh", ".gnupg", ".aws/credentials", ".git-credentials"]),
    (Own, &[".callgate"]),
    (GitControl, &[".git/hooks", ".git/config", ".git/config.worktree", ".husky", ".githooks"]),
    (HostConfig, &[
        ".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".cursor/mcp.json",
        ".cursor/hooks.json", ".vscode/mcp.json", ".github/hooks", ".codex/config.toml", ".codex/hooks.json",
        ".gemini/settings.json", ".zed/settings.json", ".windsurf/hooks.json",
    ]),
];

/// Below the root of the file system.
#[rustfmt::skip]
const IN_SYSTEM: Table = &[
    (Credentials, &[
        "etc/shadow", "etc/shadow-", "etc/gshadow", "etc/gshadow-", "etc/master.passwd", "etc/security/opasswd",
        "etc/sudoers", "etc/sudoers.d", "etc/krb5.keytab", "etc/ssl/private", "etc/ssh/ssh_host_rsa_key",
        "etc/ssh/ssh_host_ecdsa_key", "etc/ssh/ssh_host_ed25519_key", "etc/wireguard", "etc/kubernetes/admin.conf",
        "etc/NetworkManager/system-connections", "run/secrets", "var/run/secrets", "Library/Keychains",
    ]),
    (StartUp, &["var/spool/cron", "Library/LaunchAgents", "Library/LaunchDaemons"]),
    (System, &["etc", "boot", "bin", "sbin", "lib", "lib64", "usr/bin", "usr/sbin", "usr/lib",
        "usr/local/bin", "usr/local/sbin", "sys", "proc/sys", "proc/sysrq-trigger", "System"]),
];

/// Folders below the home folder that usually come first in `PATH`.
const PROGRAM_FOLDERS: &[&str] = &["bin", ".local/bin", ".cargo/bin", "go/bin", ".bun/bin", ".deno/bin"];
/// Run all day, and seldom installed by copying.
#[rustfmt::skip]
const COMMON_PROGRAMS: &[&str] = &[
    "sh", "bash", "zsh", "env", "sudo", "su", "ssh", "scp", "gpg", "git", "curl", "wget", "ls", "cat", "cp", "mv", "rm",
    "mkdir", "chmod", "grep", "sed", "awk", "find", "xargs", "head", "tail", "sort", "wc", "tar", "ps", "which", "date",
    "uname", "dirname", "less", "vi", "vim", "make", "cc", "gcc", "python", "python3", "pip", "node", "npm", "npx",
    "cargo", "rustc", "docker", "callgate",
];
const GIT_RECORDS: &[&str] = &["HEAD", "index", "refs", "packed-refs", "objects", "commondir"];

const DEVICES: &[&str] =
    &["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "md", "dm-", "loop", "mapper", "disk", "rdisk", "mem", "kmem", "root"];

/// Every protected place with a fixed path, for the user with this `home`.
pub fn places(home: &str) -> Vec<Place> {
    let home = home.trim_end_matches('/');
    let mut all = Vec::new();
    for (folder, table) in [(home, IN_HOME), (home, IN_ANY_FOLDER), ("", IN_SYSTEM)] {
        for place in entries(table).map(|(protection, entry)| Place { path: format!("{folder}/{entry}"), protection }) {
            if !all.contains(&place) {
                all.push(place);
            }
        }
    }
    all
}

/// How the normalised absolute `path` is protected. Letter case is ignored, as many file systems ignore it.
pub fn protection(path: &str, home: &str) -> Option<Protection> {
    // macOS keeps /etc and /var below /private.
    let from_root = inside(path, "/private").unwrap_or(path).trim_start_matches('/');
    let found = in_home(path, home)
        .and_then(|rest| look_up(IN_HOME, rest))
        .or_else(|| path.match_indices("/.").find_map(|(at, _)| in_any_folder(&path[at + 1..])))
        .or_else(|| look_up(IN_SYSTEM, from_root))
        .or_else(|| of_kernel(from_root))?;
    // These are no secret, but writing them lets others in or runs programs.
    Some(if found == Credentials && is_public(path) { StartUp } else { found })
}

/// What the normalised absolute `path` is, if programs keep it up to date but a call has no business writing it.
pub fn upset_by_writing(path: &str, home: &str) -> Option<&'static str> {
    let (folder, name) = path.rsplit_once('/')?;
    let is_on_path = || in_home(folder, home).is_some_and(|rest| PROGRAM_FOLDERS.contains(&rest));
    let in_git = path.split_once("/.git/").map(|(_, rest)| rest).filter(|rest| !rest.ends_with(".lock"));
    if in_git.is_some_and(|rest| GIT_RECORDS.iter().any(|entry| inside(rest, entry).is_some())) {
        Some("is part of a git repository's history")
    } else {
        (is_on_path() && COMMON_PROGRAMS.contains(&name)).then_some("would run in place of a common program")
    }
}

/// A credential store that lies below the normalised absolute `folder`, relative to the home folder or the root.
pub fn enclosed_store(folder: &str, home: &str) -> Option<String> {
    let store = |table, start: &str| {
        let mut stores = entries(table).filter(|&(protection, _)| protection == Credentials).map(|(_, entry)| entry);
        stores.find(|entry| start.is_empty() || inside(entry, start).is_some())
    };
    let above_home = inside(home, folder.trim_end_matches('/')).map(|_| "");
    let personal = in_home(folder, home).or(above_home).and_then(|rest| store(IN_HOME, rest));
    let shared = || store(IN_SYSTEM, folder.trim_start_matches('/')).map(|entry| format!("/{entry}"));
    personal.map(|entry| format!("~/{entry}")).or_else(shared)
}

/// The protection of a place that would be replaced along with the normalised absolute `folder`, as `.git/hooks` is
/// with `.git`.
pub fn enclosed_protection(folder: &str, home: &str) -> Option<Protection> {
    let holding = |table, start: &str| entries(table).find(|(_, entry)| inside(entry, start).is_some());
    let personal = in_home(folder, home).and_then(|rest| holding(IN_HOME, rest));
    personal.or_else(|| holding(IN_ANY_FOLDER, folder.rsplit('/').next()?)).map(|(protection, _)| protection)
}

fn entries(table: Table) -> impl Iterator<Item = (Protection, &'static str)> {
    table.iter().flat_map(|&(protection, entries)| entries.iter().map(move |&entry| (protection, entry)))
}

fn look_up(table: Table, relative: &str) -> Option<Protection> {
    entries(table).find(|(_, entry)| inside(relative, entry).is_some()).map(|(protection, _)| protection)
}

fn in_any_folder(relative: &str) -> Option<Protection> {
    // Submodules and worktrees have hooks and settings of their own.
    let nested = inside(relative, ".git/modules").or_else(|| inside(relative, ".git/worktrees"));
    let controls = |rest: &str| rest.split('/').any(|name| matches!(name, "hooks" | "config" | "config.worktree"));
    look_up(IN_ANY_FOLDER, relative).or(nested.is_some_and(controls).then_some(GitControl))
}

fn of_kernel(from_root: &str) -> Option<Protection> {
    if let Some(name) = from_root.strip_prefix("dev/") {
        return DEVICES.iter().any(|device| name.starts_with(device)).then_some(Device);
    }
    let name = from_root.strip_prefix("proc/")?.rsplit('/').next()?;
    matches!(name, "environ" | "mem" | "kcore").then_some(Credentials)
}

fn is_public(path: &str) -> bool {
    let mut names = path.rsplit('/');
    match (names.next().unwrap_or_default(), names.next()) {
        ("known_hosts" | "known_hosts.old" | "authorized_keys" | "config", Some(".ssh")) | ("config", Some(".aws")) => {
            true
        }
        (name, _) => name.ends_with(".pub"),
    }
}

/// The part of `path` below the user's home folder, or below anyone else's.
fn in_home<'p>(path: &'p str, home: &str) -> Option<&'p str> {
    let of_others = || {
        let rest = inside(path, "/home").or_else(|| inside(path, "/Users"))?;
        Some(rest.split_once('/').map_or("", |(_, rest)| rest))
    };
    let own = inside(path, home.trim_end_matches('/')).filter(|_| !home.is_empty());
    own.or_else(|| inside(path, "/root")).or_else(of_others)
}

fn inside<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let (start, rest) = path.split_at_checked(folder.len())?;
    let rest = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
    start.eq_ignore_ascii_case(folder).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOME: &str = "/data/ada";

    #[test]
    fn places_are_told_from_their_look_alikes() {
        for (path, wanted) in [
            ("/data/ada/.SSH/id_rsa", Some(Credentials)),
            ("/data/ada/.ssh/id_rsa.pub", Some(StartUp)),
            ("/home/bob/.netrc", Some(Credentials)),
            ("/private/etc/shadow", Some(Credentials)),
            ("/proc/1/environ", Some(Credentials)),
            ("/dev/nvme0n1", Some(Device)),
            ("/etc/hosts", Some(System)),
            ("/w/.git/modules/lib/hooks/pre-push", Some(GitControl)),
            ("/w/sub/.mcp.json", Some(HostConfig)),
            ("/data/ada/.sshfs", None),
            ("/data/ada/dotfiles/.bashrc", None),
            ("/data/ada/.claude/plans/a.md", None),
            ("/w/.npmrc", None),
            ("/w/.github/workflows/ci.yml", None),
            ("/dev/null", None),
        ] {
            assert_eq!(protection(path, HOME), wanted, "{path}");
        }
    }

    #[test]
    fn the_list_and_the_check_agree() {
        for place in places(HOME) {
            assert_eq!(protection(&format!("{}/x", place.path), HOME), Some(place.protection), "{}", place.path);
        }
    }

    #[test]
    fn folders_above_a_store_enclose_it() {
        for folder in ["/", "/data", HOME, "/data/ada/.config", "/etc", "/home"] {
            assert!(enclosed_store(folder, HOME).is_some(), "{folder}");
        }
        for folder in ["/data/ada/code", "/data/ada/.config/nvim", "/etc/nginx", "/usr"] {
            assert_eq!(enclosed_store(folder, HOME), None, "{folder}");
        }
    }
}
