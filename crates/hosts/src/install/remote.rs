//! Turns a remote server's entry into one that starts `callgate wrap` for its URL, and back.
//!
//! The URL and the headers move into the entry's `env`. There the host still fills in its own variables, and no process
//! list shows them.

use serde_json::Value;
use url::Url;

use super::wrapping::{self, HOME_VARIABLE};
use crate::config::{Cause, Change, Document, lookup};
use crate::{Launch, Server};

pub(super) const URL_VARIABLE: &str = "CALLGATE_URL";
const HEADER_OPTION: &str = "--header-env";
/// Keys that would be overwritten, and Codex's ways to take a credential from the environment.
const UNMOVABLE: [&str; 6] = ["command", "args", "env", "bearer_token_env_var", "env_http_headers", "scopes"];

impl Launch {
    /// Whether it runs `callgate wrap` for a remote server.
    pub fn wraps_url(&self) -> bool {
        self.wrap_options().is_some_and(|options| options.iter().any(|option| option.starts_with("--url")))
    }
}

/// Why the `entry` of the server at `url` must stay as it is, if it must.
pub(super) fn obstacle(entry: &Value, url: &str) -> Option<&'static str> {
    let names_any = |name: &str, words: &[&str]| words.iter().any(|word| name.to_lowercase().contains(word));
    let keys = || entry.as_object().into_iter().flat_map(|entry| entry.keys());
    let has_credential = headers(entry).any(|(name, _)| names_any(name, &["auth", "key", "token"]));
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    if keys().any(|key| names_any(key, &["auth"])) || !(has_credential || url.as_ref().is_some_and(is_loopback)) {
        return Some("it is remote, and the host holds its sign-in");
    }
    let is_movable = url.is_some()
        && Server::URL_KEYS.iter().filter(|key| entry.get(key).is_some()).count() == 1
        && headers(entry).all(|(_, value)| value.is_string())
        && !keys().any(|key| UNMOVABLE.contains(&key.as_str()) || names_any(key, &["helper"]));
    (!is_movable).then_some("it is remote, and its entry has settings that only the host understands")
}

/// Rewrites the entry, apart from its program and the state folder, and returns it as it then stands.
pub(super) fn convert(document: &mut Document, config: &Value, server: &Server, url: &str) -> Result<Launch, Cause> {
    let (entry, mut launch) =
        (lookup(config, &server.keys()), Launch { command: "callgate".into(), ..Launch::default() });
    launch.args = [wrapping::front(server), vec!["--url-env".into(), URL_VARIABLE.into()]].concat();
    launch.env.insert(URL_VARIABLE.into(), url.into());
    for (index, (name, value)) in headers(entry).enumerate() {
        let variable = format!("CALLGATE_HEADER_{}", index + 1);
        launch.args.extend([HEADER_OPTION.into(), format!("{name}={variable}")]);
        launch.env.insert(variable, value.as_str().unwrap_or_default().into());
    }
    // The user has chosen plain HTTP already.
    if Url::parse(url).is_ok_and(|url| url.scheme() == "http" && !is_loopback(&url)) {
        launch.args.push("--allow-http".into());
    }

    let mut change = |keys: &[&str], change: Change<'_>| document.change(&[&server.keys(), keys].concat(), change);
    change(&["command"], Change::Set(&launch.command.as_str().into()))?;
    for (index, word) in launch.args.iter().enumerate() {
        change(&["args"], Change::Insert(index, &word.as_str().into()))?;
    }
    for (name, value) in &launch.env {
        change(&["env", name], Change::Set(&value.as_str().into()))?;
    }
    if entry.get("type").is_some() {
        change(&["type"], Change::Set(&"stdio".into()))?;
    }
    Server::URL_KEYS.into_iter().chain(Server::HEADER_KEYS).try_for_each(|key| change(&[key], Change::Remove))?;
    Ok(launch)
}

/// Undoes [`convert`]. The values are today's; `original`, the file before it, tells how the host spells their keys.
pub(super) fn restore(
    document: &mut Document,
    original: &Value,
    server: &Server,
    launch: &Launch,
) -> Result<(), Cause> {
    let Some(url) = launch.env.get(URL_VARIABLE) else { return Ok(()) };
    let (before, has_type) =
        (lookup(original, &server.keys()), lookup(&document.value(), &server.keys()).get("type").is_some());
    let url_key = Server::URL_KEYS.into_iter().find(|key| before.get(key).is_some()).unwrap_or("url");
    let header_key = Server::HEADER_KEYS[usize::from(server.table == ["mcp_servers"])];

    let mut change = |keys: &[&str], change: Change<'_>| document.change(&[&server.keys(), keys].concat(), change);
    change(&[url_key], Change::Set(&url.as_str().into()))?;
    if before[header_key].is_object() {
        // This makes the table, which may have been empty.
        change(&[header_key, ""], Change::Remove)?;
    }
    let mut left = launch.env.clone();
    for pair in launch.args.windows(2).filter(|pair| pair[0] == HEADER_OPTION) {
        let Some((name, variable)) = pair[1].split_once('=') else { continue };
        let Some(value) = left.remove(variable) else { continue };
        change(&[header_key, name], Change::Set(&value.into()))?;
        change(&["env", variable], Change::Remove)?;
    }
    for variable in [URL_VARIABLE, HOME_VARIABLE] {
        left.remove(variable);
        change(&["env", variable], Change::Remove)?;
    }
    if has_type {
        change(
            &["type"],
            Change::Set(&before["type"].as_str().filter(|kind| *kind != "stdio").unwrap_or("http").into()),
        )?;
    }
    ["command", "args"]
        .into_iter()
        .chain(left.is_empty().then_some("env"))
        .try_for_each(|key| change(&[key], Change::Remove))
}

pub(super) fn headers(entry: &Value) -> impl Iterator<Item = (&String, &Value)> {
    Server::HEADER_KEYS.into_iter().filter_map(|key| entry[key].as_object()).flatten()
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}
