//! Reads one word: its quotes, escapes and expansions.

use super::tokens::Lexer;
use super::{Flaw, Part, Word, assigned_name};

/// How far the end of an arithmetic expression is looked for.
const LOOK_AHEAD: usize = 512;

/// What surrounds the text being read, which decides where it ends and what is special in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Double,
    Document,
    /// Inside `${…}`.
    Braces {
        quoted: bool,
    },
    /// Inside arithmetic or an extended pattern.
    Parentheses,
}

impl Quoting {
    fn is_quoted(self) -> bool {
        !matches!(self, Self::Bare | Self::Braces { quoted: false })
    }

    fn is_special(self, byte: u8) -> bool {
        matches!(byte, b'\\' | b'$' | b'`')
            || match self {
                Self::Bare => {
                    matches!(byte, b'"' | b'\'' | b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
                }
                Self::Double => byte == b'"',
                Self::Document => false,
                Self::Braces { .. } => matches!(byte, b'"' | b'\'' | b'}'),
                Self::Parentheses => matches!(byte, b'"' | b'\'' | b'(' | b')'),
            }
    }
}

impl Lexer<'_> {
    pub(super) fn next_word(&mut self) -> Option<Word> {
        self.skip_blanks();
        Some(self.parts(Quoting::Bare)).filter(|word| !word.is_empty())
    }

    /// Reads up to, and not including, whatever ends this kind of text.
    pub(super) fn parts(&mut self, quoting: Quoting) -> Word {
        let (mut word, quoted, mut parentheses) = (Vec::new(), quoting.is_quoted(), 0usize);
        loop {
            let plain = self.rest.bytes().position(|byte| quoting.is_special(byte)).unwrap_or(self.rest.len());
            if plain > 0 {
                push_text(&mut word, &self.rest[..plain], quoted);
                self.rest = &self.rest[plain..];
            }
            let Some(&byte) = self.rest.as_bytes().first() else { return word };
            let before = word.len();
            match byte {
                b'\\' => self.escape(&mut word, quoting),
                b'$' => self.dollar(&mut word, quoting),
                b'`' => word.push(self.backticks(quoting)),
                b'\'' if quoted => self.weak_quotes(&mut word),
                b'\'' => {
                    let (text, rest) =
                        self.rest[1..].split_at(self.rest[1..].find('\'').unwrap_or(self.rest.len() - 1));
                    push_text(&mut word, text, true);
                    self.rest = rest;
                    self.expect("'");
                }
                b'"' if quoting != Quoting::Double => {
                    self.eat("\"");
                    push_text(&mut word, "", true);
                    word.extend(self.parts(Quoting::Double));
                    self.expect("\"");
                }
                b'(' | b')' if quoting == Quoting::Parentheses && (byte == b'(' || parentheses > 0) => {
                    parentheses = if byte == b'(' { parentheses + 1 } else { parentheses - 1 };
                    self.rest = &self.rest[1..];
                }
                b'<' | b'>' if self.rest[1..].starts_with('(') => {
                    self.rest = &self.rest[2..];
                    word.push(Part::Process {
                        script: self.deeper(|lexer| lexer.script(Some(")"))),
                        consumes: byte == b'>',
                    });
                }
                b'(' if quoting == Quoting::Bare && self.parenthesis(&mut word) => {}
                _ => return word,
            }
            if word.len() > before {
                self.count_piece();
            }
        }
    }

    /// Single quotes in arithmetic and in `"${…}"` stop no expansion, and only some shells pair them to find the end.
    fn weak_quotes(&mut self, word: &mut Word) {
        self.eat("'");
        push_text(word, "'", true);
        match self.rest.split_once('\'').filter(|(text, _)| !text.contains(['"', '`', '(', ')', '{', '}'])) {
            Some((text, rest)) if !text.ends_with('\\') => {
                self.rest = rest;
                word.extend(self.within(text, |lexer| lexer.parts(Quoting::Document)));
                push_text(word, "'", true);
            }
            _ => self.note(Flaw::Ambiguous),
        }
    }

    /// Where an assignment may stand, bash reads `name[` on to its `]`, through blanks and operators. Others do not.
    pub(super) fn check_subscript(&mut self, word: &Word) {
        let bare = || {
            word.iter().filter_map(|part| if let Part::Text { text, quoted: false } = part { Some(text) } else { None })
        };
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if !bare().next().is_some_and(|text| text.trim_start_matches(is_name).starts_with('[')) {
            return;
        }
        let mut open = 0;
        let closes = bare().flat_map(|text| text.bytes()).any(|byte| {
            open += i32::from(byte == b'[') - i32::from(byte == b']');
            byte == b']' && open == 0
        });
        if !closes {
            self.check_brackets();
        }
    }

    /// Notes a bracket that is open here, unless what it encloses reads alike as arithmetic and as words.
    fn check_brackets(&mut self) {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b" _$+-*/%^.,:=!".contains(byte);
        if self.rest.bytes().take(LOOK_AHEAD).find(|byte| !is_plain(byte)).is_some_and(|byte| byte == b']') {
            return;
        }
        self.note(Flaw::Ambiguous);
    }

    fn escape(&mut self, word: &mut Word, quoting: Quoting) {
        self.eat("\\");
        let Some(next) = self.rest.chars().next() else { return push_text(word, "\\", true) };
        let (escaped, rest) = self.rest.split_at(next.len_utf8());
        self.rest = rest;
        let keeps_backslash = match quoting {
            Quoting::Double => !"$`\"\\\n".contains(next),
            Quoting::Document => !"$`\\\n".contains(next),
            _ => false,
        };
        if keeps_backslash {
            push_text(word, "\\", true);
        }
        if next != '\n' {
            push_text(word, escaped, true);
        }
    }

    fn dollar(&mut self, word: &mut Word, quoting: Quoting) {
        let quoted = quoting.is_quoted();
        self.eat("$");
        while self.eat("\\\n") {}
        if let Some(arithmetic) = self.arithmetic("((") {
            word.push(arithmetic);
        } else if self.eat("(") {
            word.push(Part::Substitution { script: self.deeper(|lexer| lexer.script(Some(")"))), quoted });
        } else if self.eat("{ ") || self.eat("{\n") || self.eat("{\t") || self.eat("{|") {
            word.push(Part::Substitution { script: self.deeper(|lexer| lexer.script(Some("}"))), quoted });
        } else if self.eat("{") {
            // `${#name}` and `${!name}` are not the value of any name that we know.
            let derived = self.eat("#") || self.eat("!");
            let name = format!("{}{}", if derived { "_" } else { "" }, self.name(true));
            let modifier = self.deeper(|lexer| lexer.parts(Quoting::Braces { quoted }));
            self.expect("}");
            word.push(Part::Variable { name, modifier, quoted });
        } else if !quoted && self.eat("'") {
            let (text, rest) = self.rest.split_at(end_of_escaped(self.rest, b'\''));
            // The shell's strings end at a NUL.
            push_text(word, unescape(text).split('\0').next().unwrap_or_default(), true);
            self.rest = rest;
            self.expect("'");
        } else if quoting != Quoting::Document && self.eat("[") {
            self.check_brackets();
            push_text(word, "$[", true);
        } else if quoted || !self.rest.starts_with('"') {
            match self.name(false) {
                name if name.is_empty() => push_text(word, "$", true),
                name => word.push(Part::Variable { name, modifier: Vec::new(), quoted }),
            }
        }
    }

    fn name(&mut self, in_braces: bool) -> String {
        // PowerShell's spelling of an environment variable.
        self.eat("env:");
        let length = match self.rest.bytes().next() {
            Some(b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => 1,
            Some(b'0'..=b'9') if !in_braces => 1,
            _ => self.rest.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count(),
        };
        let (name, rest) = self.rest.split_at(length);
        self.rest = rest;
        name.into()
    }

    fn backticks(&mut self, quoting: Quoting) -> Part {
        self.eat("`");
        let (source, rest) = self.rest.split_at(end_of_escaped(self.rest, b'`'));
        self.rest = rest;
        self.expect("`");
        let (mut text, mut chars) = (String::new(), source.chars().peekable());
        while let Some(c) = chars.next() {
            let is_escaped =
                |&next: &char| c == '\\' && ("$`\\".contains(next) || (next == '"' && quoting == Quoting::Double));
            text.push(chars.next_if(is_escaped).unwrap_or(c));
        }
        Part::Substitution { script: self.within(&text, |lexer| lexer.script(None)), quoted: quoting.is_quoted() }
    }

    /// Reads a parenthesis that belongs to `word`: an array or an extended pattern.
    fn parenthesis(&mut self, word: &mut Word) -> bool {
        let assigns = word.len() == 1 && assigned_name(word).is_some();
        let Some(Part::Text { text, quoted: false }) = word.last_mut() else { return false };
        let part = if assigns && text.ends_with('=') {
            self.eat("(");
            Part::Array(self.deeper(Self::elements))
        } else if text.ends_with(['?', '*', '+', '@', '!']) && !self.rest.starts_with("()") {
            text.pop();
            self.eat("(");
            Part::Alternatives(self.deeper(|lexer| lexer.parts(Quoting::Parentheses)))
        } else {
            return false;
        };
        self.expect(")");
        word.push(part);
        true
    }

    fn elements(&mut self) -> Vec<Word> {
        let mut elements = Vec::new();
        loop {
            match self.next_word() {
                Some(element) => {
                    self.check_subscript(&element);
                    elements.push(element);
                }
                None if self.eat("\n") => {}
                None => return elements,
            }
            self.count_piece();
        }
    }

    /// Reads `((…))`, unless the parentheses open two subshells.
    pub(super) fn arithmetic(&mut self, opener: &str) -> Option<Part> {
        let inside = self.rest.strip_prefix(opener)?;
        let mut open = 1;
        let end = inside.bytes().take(LOOK_AHEAD).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        });
        if !end.is_some_and(|end| inside[end..].starts_with("))") && !reads_as_command(&inside[..end])) {
            // If a shell does take it for arithmetic, these start no comment or document, and may hide its end.
            if end.is_none_or(|end| inside[..end].contains(['#', '\'', '"', '`', '\\']) || inside[..end].contains("<<"))
            {
                self.note(Flaw::Ambiguous);
            }
            return None;
        }
        self.rest = inside;
        let expression = self.deeper(|lexer| lexer.parts(Quoting::Parentheses));
        if !self.eat("))") {
            self.note(Flaw::Syntax);
        }
        Some(Part::Arithmetic(expression))
    }
}

/// A name followed by an operand is no arithmetic, and shells without `((` would run it.
fn reads_as_command(expression: &str) -> bool {
    let mut words = expression.split_ascii_whitespace();
    let is_name = words.next().is_some_and(|first| first.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let operand = words.next().map(|second| second.trim_start_matches(['-', '/', '.']));
    is_name && operand.is_some_and(|operand| operand.starts_with(|c: char| c.is_ascii_alphabetic() || c == '~'))
}

fn push_text(word: &mut Word, more: &str, quoted: bool) {
    match word.last_mut() {
        Some(Part::Text { text, quoted: same }) if *same == quoted => text.push_str(more),
        _ => word.push(Part::Text { text: more.into(), quoted }),
    }
}

/// The position of the first `closer` that no backslash escapes, or the length of `text`.
fn end_of_escaped(text: &str, closer: u8) -> usize {
    let mut escaped = false;
    let closes = |byte| {
        let closes = byte == closer && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    };
    text.bytes().position(closes).unwrap_or(text.len())
}

/// Interprets the backslash escapes of `$'…'`, `printf` and `echo -e`.
pub fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let (skip, radix, most) = match after.as_bytes() {
            [b'x', ..] => (1, 16, 2),
            [b'u', ..] => (1, 16, 4),
            [b'U', ..] => (1, 16, 8),
            [b'0', b'1', b'0'..=b'7', b'0'..=b'7', ..] => (1, 8, 3),
            _ => (0, 8, 3),
        };
        let end = skip + after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let named = after.chars().next().and_then(|letter| "ntrabefv\\'\"".find(letter));
        let (meaning, length) = match (u32::from_str_radix(&after[skip..end], radix), named) {
            (Ok(code), _) => (char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), end),
            (_, Some(index)) => (char::from(b"\n\t\r\x07\x08\x1b\x0c\x0b\\'\""[index]), 1),
            _ => ('\\', 0),
        };
        plain.push(meaning);
        rest = &after[length..];
    }
    plain + rest
}
