//! Splits text into simple commands, operators and reserved words.

use std::cell::OnceCell;
use std::rc::Rc;

use super::words::Quoting;
use super::{Block, Command, Flaw, Form, Joint, Part, Redirect, Script, Word, assigned_name, grammar, literal};

/// Bounds the memory of one parse. A here-document or a quoted string of any length is one piece.
const MAX_PIECES: usize = 500_000;

pub enum Token {
    Command(Command),
    Pipe,
    Joint(Joint),
    Open(Block),
    /// `then`, `elif`, `else`, `do` or `;;`.
    Divider(&'static str),
    /// The patterns of one branch of a `case`.
    Patterns(Vec<Word>),
    /// The end of a block, with the redirections that follow it.
    Close(&'static str, Vec<Redirect>),
    Function(String),
}

/// A here-document whose text starts on the next line.
struct Pending {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    text: Rc<OnceCell<Word>>,
}

pub struct Lexer<'a> {
    /// What is still to be read.
    pub(super) rest: &'a str,
    /// How much deeper the text may nest.
    pub(super) depth: usize,
    pub flaw: Option<Flaw>,
    pieces: usize,
    pending: Vec<Pending>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, depth: usize) -> Self {
        Self { rest: text, depth, flaw: None, pieces: 0, pending: Vec::new() }
    }

    /// Reads commands up to and including `closer`, or to the end.
    pub fn script(&mut self, closer: Option<&str>) -> Script {
        let mut tokens = Vec::new();
        let (mut open, mut wants_patterns) = (0usize, false);
        // A document that is announced outside a substitution starts after it.
        let outer = std::mem::take(&mut self.pending);
        loop {
            self.skip_blanks();
            if self.rest.is_empty() {
                self.expect(closer.unwrap_or_default());
                break;
            }
            if open == 0 && closer.is_some_and(|closer| self.eat(closer)) {
                break;
            }
            let token = if self.eat("\n") {
                self.read_documents(closer.is_some());
                // A line may break after an operator.
                matches!(tokens.last(), Some(Token::Command(_) | Token::Close(..))).then_some(Token::Joint(Joint::Then))
            } else if wants_patterns && self.bare_word() != "esac" {
                Some(self.patterns())
            } else {
                self.token()
            };
            let Some(token) = token else { continue };
            match token {
                Token::Open(_) => open += 1,
                Token::Close(..) => open = open.saturating_sub(1),
                _ => {}
            }
            wants_patterns = matches!(token, Token::Open(Block::Case(_)) | Token::Divider(";;"));
            self.count_piece();
            tokens.push(token);
        }
        if !std::mem::replace(&mut self.pending, outer).is_empty() && closer.is_some() {
            self.note(Flaw::Ambiguous);
        }
        let (script, flaw) = grammar::arrange(tokens, self.depth);
        self.flaw = self.flaw.max(flaw);
        script
    }

    fn token(&mut self) -> Option<Token> {
        if self.eat_any(&[";;&", ";;", ";&"]) {
            return Some(Token::Divider(";;"));
        }
        for (operator, joint) in [("&&", Joint::And), ("||", Joint::Or), (";", Joint::Then), ("&", Joint::Background)] {
            if !self.rest.starts_with("&>") && self.eat(operator) {
                return Some(Token::Joint(joint));
            }
        }
        if self.eat_any(&["|&", "|"]) {
            return Some(Token::Pipe);
        }
        if let Some(arithmetic) = self.arithmetic("((") {
            return Some(self.test(vec![vec![arithmetic]]));
        }
        if self.eat("(") {
            return Some(Token::Open(Block::Subshell));
        }
        if self.eat(")") {
            return Some(Token::Close(")", self.redirects()));
        }
        let (start, word) = (self.rest, self.bare_word());
        self.rest = &start[word.len()..];
        let among = |words: &[&'static str]| words.iter().copied().find(|&reserved| reserved == word);
        if let Some(divider) = among(&["then", "elif", "else", "do"]) {
            return Some(Token::Divider(divider));
        }
        if let Some(close) = among(&["fi", "done", "esac", "}"]) {
            return Some(Token::Close(close, self.redirects()));
        }
        Some(match word {
            "!" | "coproc" => return None,
            "time" if self.eat(" -p ") || !self.rest.starts_with(" -") => return None,
            "{" => Token::Open(Block::Group),
            "if" => Token::Open(Block::If),
            "while" | "until" => Token::Open(Block::While),
            "for" | "select" => self.for_header(),
            "case" => self.case_header(),
            "[[" => self.condition(),
            "function" => {
                let name = self.next_word().and_then(|name| literal(&name)).unwrap_or_default();
                self.eat_parentheses();
                Token::Function(name)
            }
            _ => {
                self.rest = start;
                self.simple_command()
            }
        })
    }

    fn simple_command(&mut self) -> Token {
        let (mut words, mut redirects) = (Vec::new(), self.redirects());
        let mut may_assign = true;
        while let Some(word) = self.next_word() {
            // A lone `[` is the test command.
            if may_assign && !matches!(word.first(), Some(Part::Text { text, .. }) if text.starts_with('[')) {
                self.check_subscript(&word);
            }
            may_assign &= assigned_name(&word).is_some();
            if words.is_empty()
                && self.eat_parentheses()
                && let Some(name) = literal(&word)
            {
                return Token::Function(name);
            }
            words.push(word);
            redirects.extend(self.redirects());
        }
        if self.rest.starts_with('(') {
            self.note(Flaw::Syntax);
        }
        Token::Command(Command { form: Form::Simple(words), redirects })
    }

    fn for_header(&mut self) -> Token {
        self.skip_blanks();
        if let Some(arithmetic) = self.arithmetic("((") {
            return Token::Open(Block::For(String::new(), vec![vec![arithmetic]]));
        }
        let name = self.next_word().and_then(|name| literal(&name)).unwrap_or_default();
        let values = if self.eat_in() {
            std::iter::from_fn(|| self.next_word()).collect()
        } else {
            vec![vec![Part::Variable { name: "@".into(), modifier: Vec::new(), quoted: true }]]
        };
        Token::Open(Block::For(name, values))
    }

    fn case_header(&mut self) -> Token {
        let subject = self.next_word().unwrap_or_default();
        if !self.eat_in() {
            self.note(Flaw::Syntax);
        }
        Token::Open(Block::Case(subject))
    }

    fn patterns(&mut self) -> Token {
        self.eat("(");
        let mut patterns = Vec::new();
        while let Some(pattern) = self.next_word() {
            patterns.push(pattern);
            self.skip_blanks();
            self.eat("|");
        }
        self.expect(")");
        Token::Patterns(patterns)
    }

    /// The rest of `[[ … ]]`, in which operators belong to the test.
    fn condition(&mut self) -> Token {
        let (mut words, mut open, mut in_regex) = (Vec::new(), 0usize, false);
        loop {
            while self.eat_any(&[" ", "\t", "\\\n"]) {}
            // Inside the parentheses of a regular expression, neither of these means what it does outside.
            if self.rest.starts_with('#') || open > 0 && self.bare_word() == "]]" {
                self.note(Flaw::Ambiguous);
            }
            if self.bare_word() == "]]" {
                break;
            }
            if let Some(word) = self.next_word() {
                in_regex |= matches!(&word[..], [Part::Text { text, quoted: false }] if text == "=~");
                if word.iter().any(|part| matches!(part, Part::Array(_))) {
                    self.note(Flaw::Ambiguous);
                }
                words.push(word);
            } else if self.eat_any(&["&&", "||"]) {
                in_regex = false;
            } else if in_regex && self.eat("(#") || self.eat("(") {
                open += 1;
            } else if self.eat(")") {
                open = open.saturating_sub(1);
            } else if !(in_regex && self.eat("|#") || self.eat_any(&["|", "<", ">", "\n"])) {
                break;
            }
        }
        self.expect("]]");
        self.test(words)
    }

    fn test(&mut self, words: Vec<Word>) -> Token {
        Token::Command(Command { form: Form::Test(words), redirects: self.redirects() })
    }

    fn redirects(&mut self) -> Vec<Redirect> {
        const OPERATORS: [&str; 12] = ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        let mut redirects = Vec::new();
        loop {
            self.skip_blanks();
            let after = after_descriptor(self.rest);
            let errors_only = self.rest.len() == after.len() + 1 && self.rest.starts_with('2');
            let operator = OPERATORS.into_iter().find(|&operator| after.starts_with(operator));
            let Some(operator) = operator.filter(|_| !after.starts_with("<(") && !after.starts_with(">(")) else {
                return redirects;
            };
            self.rest = &after[operator.len()..];
            self.skip_blanks();
            let source = self.rest;
            let Some(target) = self.next_word() else {
                self.note(Flaw::Syntax);
                continue;
            };
            let source = &source[..source.len() - self.rest.len()];
            redirects.push(match operator {
                "<&" | ">&" if source.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => continue,
                "<<<" => Redirect::Text(Rc::new(OnceCell::from(target))),
                "<<" | "<<-" => {
                    let text = Rc::new(OnceCell::new());
                    self.pending.push(Pending {
                        delimiter: literal(&target).unwrap_or_else(|| source.replace(['"', '\''], "")),
                        expands: !source.replace("\\\n", "").contains(['"', '\'', '\\']),
                        strips_tabs: operator == "<<-",
                        text: text.clone(),
                    });
                    Redirect::Text(text)
                }
                "<" | "<&" => Redirect::Input(target),
                _ => Redirect::Output { target, appends: operator.ends_with(">>") || operator == "<>", errors_only },
            });
        }
    }

    /// Reads the here-documents that the line just ended has announced.
    fn read_documents(&mut self, in_substitution: bool) {
        for Pending { delimiter, expands, strips_tabs, text } in std::mem::take(&mut self.pending) {
            let (mut document, mut line_start) = (String::new(), 0);
            while !self.rest.is_empty() {
                let source = if strips_tabs { self.rest.trim_start_matches('\t') } else { self.rest };
                if let Some(rest) =
                    source.strip_prefix(&delimiter).filter(|rest| in_substitution && rest.starts_with(')'))
                {
                    self.rest = rest;
                    break;
                }
                let (line, rest) = source.split_once('\n').unwrap_or((source, ""));
                self.rest = rest;
                document.push_str(line);
                if expands && (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
                    document.pop();
                } else if document[line_start..] == delimiter {
                    document.truncate(line_start);
                    break;
                } else {
                    document.push('\n');
                    line_start = document.len();
                }
            }
            text.get_or_init(|| match expands {
                true => self.within(&document, |lexer| lexer.parts(Quoting::Document)),
                false => vec![Part::Text { text: document, quoted: true }],
            });
        }
    }

    /// Reads a text that was cut out of this one, under the same limits.
    pub(super) fn within<T: Default>(&mut self, text: &str, read: impl FnOnce(&mut Lexer<'_>) -> T) -> T {
        let mut inner = Lexer { pieces: self.pieces, ..Lexer::new(text, self.depth) };
        let result = inner.deeper(read);
        self.pieces = inner.pieces;
        inner.flaw.into_iter().for_each(|flaw| self.note(flaw));
        result
    }

    pub(super) fn deeper<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == 0 {
            self.note(Flaw::Limit);
            return T::default();
        }
        self.depth -= 1;
        let result = read(self);
        self.depth += 1;
        result
    }

    pub(super) fn count_piece(&mut self) {
        self.pieces += 1;
        if self.pieces > MAX_PIECES {
            self.note(Flaw::Limit);
        }
    }

    pub(super) fn note(&mut self, flaw: Flaw) {
        self.flaw = self.flaw.max(Some(flaw));
        if flaw == Flaw::Limit {
            self.rest = "";
        }
    }

    /// Skips spaces, line continuations and a comment.
    pub(super) fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]) {}
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    /// The text up to the next delimiter, if that is short enough to be a reserved word.
    fn bare_word(&self) -> &'a str {
        let length = self.rest.bytes().take(10).take_while(|byte| !b" \t\n;&|()<>".contains(byte)).count();
        self.rest.get(..length).unwrap_or_default()
    }

    fn eat_in(&mut self) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n']);
        self.bare_word() == "in" && self.eat("in")
    }

    fn eat_parentheses(&mut self) -> bool {
        let blanks = [' ', '\t'];
        let inside = self.rest.trim_start_matches(blanks).strip_prefix('(');
        let rest = inside.and_then(|inside| inside.trim_start_matches(blanks).strip_prefix(')'));
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    pub(super) fn expect(&mut self, text: &str) {
        if !self.eat(text) {
            self.note(Flaw::Syntax);
        }
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn eat_any(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.eat(text))
    }
}

/// Steps over the number or the `{name}` with which a redirection may start.
fn after_descriptor(text: &str) -> &str {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_[]".contains(c);
    let named = text.strip_prefix('{').and_then(|rest| rest.trim_start_matches(is_name).strip_prefix('}'));
    named.unwrap_or_else(|| text.trim_start_matches(|c: char| c.is_ascii_digit()))
}
