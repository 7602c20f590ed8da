//! Where each host keeps its files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Host, Server};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Linux,
    Mac,
    Windows,
}

impl Platform {
    pub const CURRENT: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::Mac
    } else {
        Self::Linux
    };
}

/// One user's account on one computer.
#[derive(Debug, Clone)]
pub struct Machine {
    pub platform: Platform,
    pub home: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
}

/// A file that a host reads, and what for. It need not exist.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub host: Host,
    /// The project that it applies to; without one, it applies to all of the user's work.
    pub project: Option<PathBuf>,
    pub holds: Holds,
    pub path: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holds {
    Servers,
    /// A file of the user's with a private list of servers for each project, which overrides the project's own.
    LocalServers,
    Hooks,
    /// Settings that are never edited, but that can turn hooks off.
    Switches,
}

impl Machine {
    /// The account of this process, unless it has no home folder.
    pub fn current() -> Option<Self> {
        let home = std::env::home_dir().filter(|home| home.is_absolute())?;
        Some(Self { platform: Platform::CURRENT, home, variables: std::env::vars_os().collect() })
    }

    /// The sites of every host that is present, for the user or else for one `project`.
    pub fn sites(&self, project: Option<&Path>) -> Vec<Site> {
        let present = |host| {
            self.folders(host).iter().any(|folder| folder.is_dir())
                // Hooks are no sign of a host, because two may share a file.
                || self.sites_of(host, project).iter().any(|site| site.holds != Holds::Hooks && site.path.exists())
        };
        Host::ALL.into_iter().filter(|&host| present(host)).flat_map(|host| self.sites_of(host, project)).collect()
    }

    /// The sites of `host`, whether or not it is present.
    pub fn sites_of(&self, host: Host, project: Option<&Path>) -> Vec<Site> {
        let files = match project {
            Some(project) => self.project_files(host, project),
            None => self.user_files(host),
        };
        files.into_iter().map(|(holds, path)| Site { host, project: project.map(Into::into), holds, path }).collect()
    }

    fn user_files(&self, host: Host) -> Vec<(Holds, PathBuf)> {
        let (servers, hooks): (&[&str], _) = match host {
            Host::ClaudeCode => (&[], Some("settings.json")),
            Host::ClaudeDesktop => (&["claude_desktop_config.json"], None),
            Host::Codex => (&["config.toml"], Some("hooks.json")),
            Host::Copilot => (&["mcp-config.json"], Some(COPILOT_HOOKS)),
            Host::Cursor => (&["mcp.json"], Some("hooks.json")),
            Host::Gemini => (&["settings.json"], Some("settings.json")),
            Host::Vscode => (&["mcp.json", "settings.json"], None),
            Host::Windsurf => (&["mcp_config.json"], None),
            Host::Zed => (&["settings.json"], None),
        };
        let mut files = Vec::new();
        for folder in self.folders(host) {
            files.extend(servers.iter().map(|name| (Holds::Servers, folder.join(name))));
            files.extend(hooks.map(|name| (Holds::Hooks, folder.join(name))));
            if host == Host::Vscode {
                let profiles = fs::read_dir(folder.join("profiles")).into_iter().flatten().flatten();
                files.extend(profiles.map(|profile| (Holds::Servers, profile.path().join("mcp.json"))));
            }
        }
        match host {
            Host::ClaudeCode => files.insert(0, (Holds::Servers, self.claude_state())),
            Host::Vscode => files.push((Holds::Hooks, self.home.join(".copilot").join(COPILOT_HOOKS))),
            _ => {}
        }
        files
    }

    fn project_files(&self, host: Host, project: &Path) -> Vec<(Holds, PathBuf)> {
        let (servers, hooks) = match host {
            Host::ClaudeCode => (Some(".mcp.json"), Some(".claude/settings.local.json")),
            Host::Codex => (Some(".codex/config.toml"), Some(".codex/hooks.json")),
            Host::Copilot => (Some(".github/mcp.json"), Some(".github/hooks/callgate.json")),
            Host::Cursor => (Some(".cursor/mcp.json"), Some(".cursor/hooks.json")),
            Host::Gemini => (Some(".gemini/settings.json"), Some(".gemini/settings.json")),
            Host::Vscode => (Some(".vscode/mcp.json"), Some(".github/hooks/callgate.json")),
            Host::Zed => (Some(".zed/settings.json"), None),
            Host::ClaudeDesktop | Host::Windsurf => (None, None),
        };
        let local = (host == Host::ClaudeCode).then(|| (Holds::LocalServers, self.claude_state()));
        let shared = (host == Host::ClaudeCode).then(|| (Holds::Switches, project.join(".claude/settings.json")));
        let servers = servers.map(|name| (Holds::Servers, project.join(name)));
        [servers, local, shared, hooks.map(|name| (Holds::Hooks, project.join(name)))].into_iter().flatten().collect()
    }

    /// The folders that hold the user's settings for `host`.
    fn folders(&self, host: Host) -> Vec<PathBuf> {
        let windows = self.platform == Platform::Windows;
        let applications = match self.platform {
            Platform::Linux => self.folder("XDG_CONFIG_HOME", ".config"),
            Platform::Mac => self.home.join("Library/Application Support"),
            Platform::Windows => self.folder("APPDATA", "AppData/Roaming"),
        };
        // Some hosts follow the Linux convention on macOS too.
        let dot_config = if self.platform == Platform::Mac { self.home.join(".config") } else { applications.clone() };
        match host {
            Host::ClaudeCode => vec![self.folder("CLAUDE_CONFIG_DIR", ".claude")],
            Host::ClaudeDesktop if windows => {
                // The packaged app sees its own copy of the roaming folder.
                let package = self.folder("LOCALAPPDATA", "AppData/Local").join("Packages/Claude_pzs8sxrjxfjjc");
                vec![applications.join("Claude"), package.join("LocalCache/Roaming/Claude")]
            }
            Host::ClaudeDesktop => vec![applications.join("Claude")],
            Host::Codex => vec![self.folder("CODEX_HOME", ".codex")],
            Host::Copilot => vec![self.folder("COPILOT_HOME", ".copilot")],
            Host::Cursor => vec![self.home.join(".cursor")],
            Host::Gemini => vec![self.folder("GEMINI_CLI_HOME", "").join(".gemini")],
            Host::Vscode => vec![
                applications.join("Code/User"),
                applications.join("Code - Insiders/User"),
                self.home.join(".vscode-server/data/User"),
            ],
            Host::Windsurf => vec![self.home.join(".codeium/windsurf"), dot_config.join("devin")],
            Host::Zed => vec![dot_config.join(if windows { "Zed" } else { "zed" })],
        }
    }

    fn claude_state(&self) -> PathBuf {
        self.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")
    }

    /// The folder that `variable` names, or else `usual` under the home folder.
    fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        let named = self.variable(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        named.unwrap_or_else(|| self.home.join(usual))
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&OsString::from(name))
    }
}

const COPILOT_HOOKS: &str = "hooks/callgate.json";

impl Site {
    /// Whether `server`, found in this file, belongs to this site.
    pub fn covers(&self, server: &Server) -> bool {
        match self.holds {
            Holds::Servers => true,
            Holds::LocalServers => server.project() == self.project.as_deref(),
            Holds::Hooks | Holds::Switches => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_file(platform: Platform, variables: &[(&str, &str)], host: Host) -> PathBuf {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Machine { platform, home: "/h".into(), variables }.sites_of(host, None).remove(0).path
    }

    #[test]
    fn each_platform_has_its_own_folders() {
        for (platform, host, path) in [
            (Platform::Linux, Host::Vscode, "/h/.config/Code/User/mcp.json"),
            (Platform::Mac, Host::Vscode, "/h/Library/Application Support/Code/User/mcp.json"),
            (Platform::Mac, Host::Zed, "/h/.config/zed/settings.json"),
            (Platform::Windows, Host::Zed, "/h/AppData/Roaming/Zed/settings.json"),
            (Platform::Windows, Host::ClaudeDesktop, "/h/AppData/Roaming/Claude/claude_desktop_config.json"),
            (Platform::Linux, Host::ClaudeCode, "/h/.claude.json"),
        ] {
            assert_eq!(first_file(platform, &[], host), Path::new(path));
        }
    }

    #[test]
    fn hosts_follow_their_variables() {
        for (variable, value, host, path) in [
            ("CLAUDE_CONFIG_DIR", "/x", Host::ClaudeCode, "/x/.claude.json"),
            ("CODEX_HOME", "/x", Host::Codex, "/x/config.toml"),
            ("CODEX_HOME", "", Host::Codex, "/h/.codex/config.toml"),
            ("GEMINI_CLI_HOME", "/x", Host::Gemini, "/x/.gemini/settings.json"),
            ("XDG_CONFIG_HOME", "/x", Host::Zed, "/x/zed/settings.json"),
        ] {
            assert_eq!(first_file(Platform::Linux, &[(variable, value)], host), Path::new(path));
        }
    }
}
