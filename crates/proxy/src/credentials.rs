//! Secrets that a server gets and the agent does not: where they come from, and keeping them out of its answers.

use std::borrow::Cow;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use callgate_policy::settings::sandbox::Credential;
use regex::bytes::{NoExpand, Regex, RegexBuilder};

use crate::launch::expand;

/// A shorter secret could be an ordinary word or number.
const SHORTEST_SECRET: usize = 8;

/// Reads a secret. A command also gets `variables`. No error holds the secret, or anything that its command printed.
pub fn fetch(source: &Credential, variables: &[(&str, &str)]) -> io::Result<String> {
    let failed = |what: String| move |error| io::Error::other(format!("{what}: {error}"));
    let secret = match source {
        Credential::Env(name) => env::var(name).map_err(|_| io::Error::other(format!("{name} is not set to text")))?,
        Credential::File(path) => fs::read_to_string(expand(path)).map_err(failed(path.clone()))?,
        Credential::Command(words) => {
            let (program, arguments) = words.split_first().ok_or_else(|| io::Error::other("its command is empty"))?;
            let output = Command::new(callgate_sandbox::locate_program(program.as_ref(), None, None))
                .args(arguments)
                .envs(variables.iter().copied())
                .stdin(Stdio::null())
                .stderr(Stdio::inherit())
                .output();
            let output = output.map_err(failed(format!("`{program}`")))?;
            if !output.status.success() {
                return Err(io::Error::other(format!("`{program}` failed with {}", output.status)));
            }
            String::from_utf8(output.stdout).map_err(|_| io::Error::other(format!("`{program}` printed no text")))?
        }
    };
    let secret = secret.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if secret.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(secret.into()) }
}

/// A server's credentials, and what takes the place of each. No scanner knows every secret's shape.
#[derive(Default)]
pub struct Secrets(Vec<(Regex, String)>);

impl Secrets {
    /// `credentials` are names and secrets.
    pub fn new(credentials: &[(String, String)]) -> Self {
        let mut long: Vec<_> = credentials.iter().filter(|(_, secret)| secret.len() >= SHORTEST_SECRET).collect();
        // The longest first, since one may hold another.
        long.sort_by_key(|(_, secret)| std::cmp::Reverse(secret.len()));
        let finder = |secret: &str| {
            let pattern =
                RegexBuilder::new(&secret.chars().map(spellings).collect::<String>()).size_limit(usize::MAX).build();
            pattern.expect("escaped text of any size is a valid pattern")
        };
        Self(
            long.into_iter().map(|(name, secret)| (finder(secret), in_json(&format!("[credential {name}]")))).collect(),
        )
    }

    /// Takes them out of a line from the server.
    pub fn remove_from<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        let mut line = Cow::Borrowed(line);
        for (secret, replacement) in &self.0 {
            if let Cow::Owned(clean) = secret.replace_all(&line, NoExpand(replacement.as_bytes())) {
                line = Cow::Owned(clean);
            }
        }
        line
    }
}

/// A pattern for a character in a JSON string, or in JSON that is itself in one. Libraries differ in what they escape.
fn spellings(character: char) -> String {
    if character.is_ascii_alphanumeric() || "-_.".contains(character) {
        return regex::escape(&character.to_string());
    }
    let mut units = [0; 2];
    let units = character.encode_utf16(&mut units);
    let mut once = vec![
        in_json(&character.to_string()),
        units.iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        units.iter().map(|unit| format!("\\u{unit:04X}")).collect(),
    ];
    if character == '/' {
        once.extend([r"\\\/", r"\/"].map(String::from));
    }
    let twice = once.iter().map(|spelling| in_json(spelling));
    format!("(?:{})", twice.chain(once.clone()).map(|it| regex::escape(&it)).collect::<Vec<_>>().join("|"))
}

fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(pairs: &[(&str, &str)]) -> Secrets {
        Secrets::new(&pairs.iter().map(|&(name, secret)| (name.into(), secret.into())).collect::<Vec<_>>())
    }

    #[test]
    fn finds_each_also_in_a_line_that_is_no_text() {
        let secrets = secrets(&[("A", "open-sesame"), ("B", "short"), ("C", "open-sesame-twice")]);
        let clean = secrets.remove_from(b"\xffopen-sesame short open-sesame-twice open-sesame");
        assert_eq!(clean, &b"\xff[credential A] short [credential C] [credential A]"[..]);
    }

    #[test]
    fn finds_the_spelling_of_each_json_library() {
        let secrets = secrets(&[("A", "a/b&\"ü😀\\")]);
        for spelling in [
            r#"a/b&\"ü😀\\"#,
            r#"a/b\u0026\"ü😀\\"#,
            r#"a\/b&\"\u00fc\ud83d\ude00\\"#,
            r"a/b\u0026\u0022\u00FC\uD83D\uDE00\\",
            r#"a\\\/b&\\\"\\u00fc\\ud83d\\ude00\\\\"#,
        ] {
            assert_eq!(secrets.remove_from(format!("\"{spelling}\"").as_bytes()), &br#""[credential A]""#[..]);
        }
    }
}
