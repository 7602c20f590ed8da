//! Tool names that pass for, or collide with, other tools' names.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;
use unicode_security::MixedScript;

/// The names around a tool, indexed so that checking a whole list takes linear time.
pub struct Neighbours<'a> {
    siblings: &'a [&'a str],
    foreign: &'a [&'a str],
    /// By [`appearance`], each distinct name once, and whether it is another server's.
    by_appearance: OnceCell<HashMap<String, Vec<(&'a str, bool)>>>,
    /// Other servers' names that no sentence holds by chance, in lower case.
    distinctive: OnceCell<HashSet<String>>,
}

/// What is wrong with a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clash<'a> {
    /// It has invisible characters, or mixes alphabets within a word.
    Disguised,
    /// It is spelled differently from this name, and looks the same.
    LooksLike(&'a str),
    /// Another server has this name, apart from letter case and separators.
    Shared(&'a str),
}

/// How many spellings of one appearance are kept. More would only repeat the finding.
const SPELLINGS: usize = 8;

impl<'a> Neighbours<'a> {
    /// `siblings` names the server's own tools and `foreign` those of other servers.
    pub fn new(siblings: &'a [&'a str], foreign: &'a [&'a str]) -> Self {
        Self { siblings, foreign, by_appearance: OnceCell::new(), distinctive: OnceCell::new() }
    }

    pub fn clash(&self, name: &str) -> Option<Clash<'a>> {
        let alike = self.by_appearance().get(&appearance(name)).map_or(&[][..], Vec::as_slice);
        let own = spelling(name);
        // Of a plain name and one in another alphabet, the plain one is the original.
        let imitated = alike.iter().find(|(other, _)| spelling(other) != own && (other.is_ascii() || !name.is_ascii()));
        let shared = alike.iter().find(|&&(other, is_foreign)| is_foreign && spelling(other) == own);
        imitated
            .map(|(other, _)| Clash::LooksLike(other))
            .or_else(|| is_disguised(name).then_some(Clash::Disguised))
            .or_else(|| shared.map(|(other, _)| Clash::Shared(other)))
    }

    /// Whether `word`, in lower case, names a tool that only another server has.
    pub(super) fn is_foreign(&self, word: &str) -> bool {
        let index = self.distinctive.get_or_init(|| {
            let is_compound = |name: &str| name.contains(['_', '-']) || name.chars().skip(1).any(char::is_uppercase);
            let compounds = self.foreign.iter().filter(|name| is_compound(name));
            let mut index: HashSet<_> = compounds.map(|name| name.to_ascii_lowercase()).collect();
            for name in self.siblings {
                index.remove(&name.to_ascii_lowercase());
            }
            index
        });
        // Hosts put the server's name in front, as in `mcp__mail__send_mail`.
        index.contains(word) || word.rsplit_once("__").is_some_and(|(_, name)| index.contains(name))
    }

    pub(super) fn has_foreign(&self) -> bool {
        !self.foreign.is_empty()
    }

    fn by_appearance(&self) -> &HashMap<String, Vec<(&'a str, bool)>> {
        self.by_appearance.get_or_init(|| {
            let mut index: HashMap<String, Vec<_>> = HashMap::new();
            for entry in
                self.foreign.iter().map(|&name| (name, true)).chain(self.siblings.iter().map(|&name| (name, false)))
            {
                let alike = index.entry(appearance(entry.0)).or_default();
                if alike.len() < SPELLINGS && !alike.contains(&entry) {
                    alike.push(entry);
                }
            }
            index
        })
    }
}

/// `name` without the differences between naming styles.
fn spelling(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-' | '.' | ' ')).flat_map(char::to_lowercase).collect()
}

/// The same for names that a person would take for each other. Digits at the end count things and imitate nothing.
fn appearance(name: &str) -> String {
    let (stem, number) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let latin = if stem.is_ascii() {
        stem.into()
    } else {
        unicode_security::skeleton(&stem.nfkc().collect::<String>()).collect::<String>()
    };
    spelling(&latin).replace("rn", "m").replace(['i', '1'], "l").replace('0', "o") + number
}

fn is_disguised(name: &str) -> bool {
    if name.is_ascii() {
        return name.contains(char::is_control);
    }
    // Chinese and Japanese names run into Latin words without a separator.
    let mut words =
        name.split(|c: char| c.is_ascii_punctuation() || c == ' ' || ('\u{3000}'..='\u{D7FF}').contains(&c));
    let is_invisible =
        |c: char| c.is_control() || unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).next().is_none();
    name.contains(is_invisible) || words.any(|word| !word.is_single_script())
}
