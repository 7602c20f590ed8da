//! Tests on the real kernel. They touch only scratch files and loopback listeners of their own.

mod lifecycle;

use std::io::{BufRead, BufReader};

use crate::{Launch, Server};

fn shell(script: &str) -> Launch {
    Launch { relay_signals: false, ..Launch::new("sh", ["-c", script]) }
}

fn first_line(server: &mut Server) -> String {
    let mut line = String::new();
    BufReader::new(&mut server.stdout).read_line(&mut line).unwrap();
    line.trim_end().to_owned()
}
