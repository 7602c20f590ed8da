//! Splits arguments into options and operands, the way `getopt` does.

use super::value::Value;

/// Lists of names, here and in the tables of programs, are written as one string with spaces between them.
pub fn listed(names: &str, name: &str) -> bool {
    names.contains(name) && names.split_ascii_whitespace().any(|listed| listed == name)
}

#[derive(Debug, Default)]
pub struct Options<'a> {
    flags: Vec<(String, Option<Value>)>,
    pub operands: Vec<&'a Value>,
}

impl<'a> Options<'a> {
    /// Options may stand anywhere before `--`. Those listed in `valued` take a value.
    pub fn parse(arguments: &'a [Value], valued: &str) -> Self {
        let (mut options, mut rest) = (Self::default(), arguments);
        while let Some((first, after)) = rest.split_first() {
            if first.text == "--" {
                options.operands.extend(after);
                break;
            }
            rest = options.take_option(first, after, valued).unwrap_or_else(|| {
                options.operands.push(first);
                after
            });
        }
        options
    }

    /// Options end at the first operand, as for a program that starts another. Returns them and the rest.
    pub fn leading(arguments: &'a [Value], valued: &str) -> (Self, &'a [Value]) {
        let (mut options, mut rest) = (Self::default(), arguments);
        while let Some((first, after)) = rest.split_first() {
            if first.text == "--" {
                return (options, after);
            }
            let Some(after) = options.take_option(first, after, valued) else { break };
            rest = after;
        }
        (options, rest)
    }

    /// Returns the arguments that remain, or `None` if `word` is no option.
    fn take_option(&mut self, word: &Value, rest: &'a [Value], valued: &str) -> Option<&'a [Value]> {
        const MAX_CLUSTER: usize = 32;
        let letters = word.text.strip_prefix('-').filter(|letters| !letters.is_empty())?;
        let mut take = |name: String, attached: Option<&str>| {
            let takes_next = attached.is_none() && listed(valued, &name) && !rest.is_empty();
            let value = if takes_next { rest.first().cloned() } else { attached.map(|text| word.with_text(text)) };
            self.flags.push((name, value));
            &rest[usize::from(takes_next)..]
        };
        let (name, attached) =
            word.text.split_once('=').map_or((&*word.text, None), |(name, value)| (name, Some(value)));
        if letters.starts_with('-') || (name.len() > 2 && listed(valued, name)) {
            return Some(take(name.into(), attached));
        }
        for (index, letter) in letters.char_indices().take(MAX_CLUSTER) {
            let (name, tail) = (format!("-{letter}"), &letters[index + letter.len_utf8()..]);
            if listed(valued, &name) {
                return Some(take(name, Some(tail).filter(|tail| !tail.is_empty())));
            }
            take(name, None);
        }
        Some(rest)
    }

    /// Whether one of `names` is given. A long option may be abbreviated.
    pub fn has(&self, names: &str) -> bool {
        let abbreviates = |flag: &str| flag.len() > 3 && names.split(' ').any(|name| name.starts_with(flag));
        self.flags.iter().any(|(flag, _)| listed(names, flag) || abbreviates(flag))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &Value> {
        self.flags.iter().filter(move |(flag, _)| listed(names, flag)).filter_map(|(_, value)| value.as_ref())
    }

    pub fn value(&self, names: &str) -> Option<&Value> {
        self.values(names).last()
    }

    /// The text of an operand, or nothing.
    pub fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).map_or("", |operand| &operand.text)
    }

    pub fn operands_from(&self, index: usize) -> &[&'a Value] {
        self.operands.get(index..).unwrap_or_default()
    }
}
