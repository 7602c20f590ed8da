//! Facts about addresses and ports.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;

use callgate_engine::Workspace;

const PATIENCE: Duration = Duration::from_secs(2);

/// A name that does not resolve has no addresses.
pub fn addresses(name: &str) -> io::Result<Vec<IpAddr>> {
    let name = name.to_owned();
    super::within(PATIENCE, move || {
        (name, 0).to_socket_addrs().into_iter().flatten().map(|socket| socket.ip()).collect()
    })
}

#[cfg(target_os = "linux")]
pub use linux::{port_is_free, project_listens};

#[cfg(not(target_os = "linux"))]
pub fn port_is_free(_port: u16) -> bool {
    false
}

/// Other systems do not show which process holds a port, so there a person is asked.
#[cfg(not(target_os = "linux"))]
pub fn project_listens(_port: u16, _workspace: &Workspace) -> bool {
    false
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::io::{BufRead, BufReader};
    use std::path::{Path, PathBuf};

    use super::Workspace;

    const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];

    pub fn project_listens(port: u16, workspace: &Workspace) -> bool {
        let sockets = listening_sockets(port);
        if sockets.is_empty() {
            return false;
        }
        // Daemons work in `/` and desktop programs in the home folder, so neither marks a project.
        let projects: Vec<_> =
            workspace.roots.iter().filter(|root| !Path::new(&workspace.home).starts_with(root)).collect();
        // The agent's host and Callgate's console work in the project too, but their ports are not the project's.
        let ancestors: Vec<_> = std::iter::successors(Some(std::process::id()), |&id| parent(id)).take(64).collect();
        let own_program = std::env::current_exe().ok();
        let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
        ids.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|id| !ancestors.contains(id)).any(
            |id| {
                let link = |name: &str| fs::read_link(format!("/proc/{id}/{name}")).ok();
                link("cwd").is_some_and(|folder| projects.iter().any(|root| folder.starts_with(root)))
                    && link("exe") != own_program
                    && holds_any(id, &sockets)
            },
        )
    }

    pub fn port_is_free(port: u16) -> bool {
        File::open(TABLES[0]).is_ok() && listening_sockets(port).is_empty()
    }

    /// The sockets that listen on `port`, named as in a process's list of descriptors.
    fn listening_sockets(port: u16) -> Vec<PathBuf> {
        const LISTENING: &str = "0A";
        let suffix = format!(":{port:04X}");
        let tables = TABLES.into_iter().flat_map(File::open);
        let rows = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
        rows.filter_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&suffix) => {
                Some(format!("socket:[{inode}]").into())
            }
            _ => None,
        })
        .collect()
    }

    fn holds_any(id: u32, sockets: &[PathBuf]) -> bool {
        let mut descriptors = fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten();
        descriptors.any(|entry| fs::read_link(entry.path()).is_ok_and(|target| sockets.contains(&target)))
    }

    fn parent(id: u32) -> Option<u32> {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    }
}
