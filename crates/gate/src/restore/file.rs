//! A file that a call is about to write, read again to see which secrets it holds.

use std::collections::{HashMap, HashSet};
use std::fs;

use callgate_detect::content;
use callgate_engine::screen::{self, Part};
use callgate_engine::{Key, Tool};

use super::Place;
use super::vault::{Kept, escaped, unescaped};

const LARGEST_FILE: u64 = 64 << 20;

pub(super) struct WrittenFile {
    place: Place,
    /// Each secret as the file spells it, by its placeholder.
    secrets: HashMap<String, String>,
    /// The text in it that only looks like a placeholder.
    quoted: HashSet<String>,
}

impl WrittenFile {
    /// A file that cannot be read counts as empty.
    pub(super) fn read(key: &Key, tool: &Tool, path: &str) -> Self {
        let is_readable = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
        let bytes = is_readable.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let masked = |text: &str| {
            screen::result(key, &tool.policy, &[Part { text, json: false }], &[content::scan(text)]).masked
        };
        // A server may have shown the file inside JSON, or with other line ends; its secrets had other placeholders then.
        let in_json =
            masked(&escaped(&text)).into_iter().filter_map(|(word, secret)| Some((word, unescaped(&secret)?)));
        let mut secrets: HashMap<_, _> = in_json.collect();
        if text.contains("\r\n") {
            let with_bare_ends = masked(&text.replace("\r\n", "\n")).into_iter();
            secrets.extend(with_bare_ends.map(|(word, secret)| (word, secret.replace('\n', "\r\n"))));
        }
        secrets.extend(masked(&text));
        let quoted = screen::placeholders(&text).map(|span| text[span].into()).collect();
        Self { place: Place::File(path.into()), secrets, quoted }
    }

    /// The secret behind `placeholder`, if the file holds it or did when it was read.
    pub(super) fn secret<'a>(&'a self, placeholder: &str, kept: Option<&'a Kept>) -> Option<&'a str> {
        // A result may have numbered the lines of a secret or escaped it, so memory is trusted only for a plain one.
        let remembered = kept.filter(|kept| kept.places.contains(&self.place) && !kept.secret.contains(['\n', '\\']));
        self.secrets.get(placeholder).or(remembered.map(|kept| &kept.secret)).map(String::as_str)
    }

    pub(super) fn quotes(&self, placeholder: &str) -> bool {
        self.quoted.contains(placeholder)
    }
}
