//! What a SQL statement does.
//!
//! Dialects disagree on where strings and comments end, so text that is one harmless statement to one database can be
//! two to another. Unless the dialect is known, such text is read in each of the main ones, and every reading counts.

mod bulk;
mod functions;
mod keywords;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;
use std::thread;

use sqlparser::dialect::{self, Dialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace};

/// Longer text is refused: its tokens can take a hundred times as much memory.
pub const MOST_BYTES: usize = 1 << 20;
/// The parser nests `a + b + c` without counting, and freeing such a tree recurses once for each operator.
const LONGEST_CHAIN: usize = 8000;

/// Only reserved; pages are touched as they are needed.
const STACK_BYTES: usize = 512 << 20;

const MAIN_DIALECTS: [&str; 4] = ["postgresql", "mysql", "sqlite", "mssql"];
const OTHER_DIALECTS: [&str; 5] = ["generic", "duckdb", "bigquery", "snowflake", "clickhouse"];

/// What some SQL does.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Analysis {
    /// The tables that it names, in lower case and as qualified as they were written.
    pub tables: BTreeSet<String>,
    /// It may touch tables besides those.
    pub hides_tables: bool,
    /// The first keyword or function that changes something.
    pub write: Option<String>,
    /// The first evidence of each kind of hazard.
    pub hazards: Vec<(Hazard, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hazard {
    /// Changes every row of a table.
    Unbounded,
    /// Drops an object or a column.
    Drop,
    /// Changes accounts, rights or the server itself.
    Privilege,
    /// Reaches files, programs or other servers.
    Outside,
    /// What it does cannot be told.
    Unreadable,
}

/// Analyses `sql`, which may hold several statements. `dialect` is a name such as `postgresql`.
pub fn analyse(sql: &str, dialect: Option<&str>, nesting: usize) -> Analysis {
    let unreadable = |cause: String| {
        let mut analysis = Analysis::default();
        analysis.flag(Hazard::Unreadable, cause);
        analysis
    };
    let sql = sql.trim_start_matches('\u{feff}').trim();
    if sql.len() > MOST_BYTES {
        return unreadable(format!("it is longer than {MOST_BYTES} bytes"));
    }
    let work = || read(sql, dialect, nesting).unwrap_or_else(unreadable);
    if is_shallow(sql) {
        return work();
    }
    // The parser's frames are huge and it does not count all of its recursion, so the caller's stack may not do.
    let outcome = thread::scope(|scope| {
        Some(thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?.join())
    });
    outcome.and_then(Result::ok).unwrap_or_else(|| unreadable("the parser failed".into()))
}

/// Whether `sql` is one everyday statement, which any stack can parse.
fn is_shallow(sql: &str) -> bool {
    let mut words = sql.split(|c: char| !c.is_ascii_alphabetic());
    sql.len() <= 600
        && words
            .next()
            .is_some_and(|first| keywords::is_one_of(first, &["select", "with", "insert", "update", "delete"]))
        && words.filter(|word| keywords::is_one_of(word, &["join", "interval"])).count() + sql.matches('(').count()
            <= 10
        && !sql.trim_end_matches(';').contains(';')
}

fn read(sql: &str, dialect: Option<&str>, nesting: usize) -> Result<Analysis, String> {
    let mut analysis = Analysis::default();
    let mut ambiguous = sql.contains(['\\', '#', '`', '$', '[', '\r']) || sql.contains("/*") || sql.contains("--");
    let main = dialect.as_ref().map_or(&MAIN_DIALECTS[..], std::slice::from_ref);
    let others = if dialect.is_some() { &[][..] } else { &OTHER_DIALECTS };

    let (mut parsed, mut unparsed) = (Vec::new(), Vec::new());
    for (index, name) in main.iter().chain(others).enumerate() {
        if !parsed.is_empty() && (!ambiguous || index >= main.len()) {
            break;
        }
        let Some(dialect) = dialect::dialect_from_str(name) else { continue };
        let (tokens, whole) = tokenise(&*dialect, sql);
        check_depth(&tokens, nesting)?;
        let skim = keywords::skim(&tokens, whole);
        // The parser spends a few levels on each pair of brackets.
        let parser = Parser::new(&*dialect).with_recursion_limit(nesting * 4);
        let tokens = whole.then(|| bulk::reduced(tokens)).flatten();
        match tokens.and_then(|tokens| with_statements(parser.with_tokens_with_locations(tokens), analysis.clone())) {
            Some(extended) => {
                analysis = extended;
                ambiguous &= !skim.is_postgresql_only();
                parsed.push(skim);
            }
            _ if index < main.len() => unparsed.push((skim, whole)),
            _ => {}
        }
    }
    parsed.iter().for_each(|skim| skim.add_functions(&mut analysis));
    // A database may accept what the parser does not. Its reading matters if it sees other statements.
    for (skim, _) in unparsed.iter().filter(|(skim, _)| !parsed.iter().any(|known| known.covers(skim))) {
        skim.add_functions(&mut analysis);
        skim.add_statements(&mut analysis);
    }
    if parsed.is_empty() && !unparsed.iter().any(|(skim, whole)| *whole && skim.is_whole()) {
        analysis.flag(Hazard::Unreadable, "it is not well-formed SQL");
    }
    Ok(analysis)
}

/// Adds each statement to `analysis`, if all of them parse.
///
/// The parser's own loop keeps every tree, and takes a stray `END` for the end of the text. To PostgreSQL that word
/// can be a column's name, and the statements after it run.
fn with_statements(mut parser: Parser<'_>, mut analysis: Analysis) -> Option<Analysis> {
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token_ref().token == Token::EOF {
            return Some(analysis);
        }
        let statement = parser.parse_statement().ok()?;
        matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF).then_some(())?;
        tree::walk(&statement, &mut analysis);
    }
}

/// The tokens up to the first error, and whether there was none.
fn tokenise(dialect: &dyn Dialect, sql: &str) -> (Vec<TokenWithSpan>, bool) {
    let mut tokens = Vec::new();
    let whole = Tokenizer::new(dialect, sql).tokenize_with_location_into_buf(&mut tokens).is_ok();
    // Python's drivers write a parameter as `%s`.
    for at in 1..tokens.len() {
        if tokens[at - 1].token == Token::Mod && matches!(&tokens[at].token, Token::Word(word) if word.value == "s") {
            tokens[at - 1].token = Token::Whitespace(Whitespace::Space);
            tokens[at].token = Token::Placeholder("?".into());
        }
    }
    (tokens, whole)
}

/// Bounds the depth of the tree before it is built.
fn check_depth(tokens: &[TokenWithSpan], nesting: usize) -> Result<(), String> {
    #[derive(Default)]
    struct Level {
        /// Tokens since the last comma, and set operators, which chain across commas.
        run: usize,
        unions: usize,
        inner: usize,
    }
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let mut deepest = 0;
    for token in tokens {
        match &token.token {
            Token::Whitespace(_) => continue,
            Token::LParen | Token::LBracket | Token::LBrace => {
                outer.push((std::mem::take(&mut level), std::mem::take(&mut deepest)))
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let inner = deepest;
                (level, deepest) = outer.pop().unwrap_or_default();
                (level.run, level.inner) = (level.run + 1, level.inner.max(inner));
            }
            Token::Comma => level.run = 0,
            Token::SemiColon => level = Level::default(),
            Token::Word(word) if keywords::is_one_of(&word.value, &["union", "except", "intersect", "minus"]) => {
                level.unions += 2;
            }
            _ => level.run += 1,
        }
        deepest = deepest.max(level.run + level.unions + level.inner);
        if outer.len() > nesting {
            return Err(format!("it nests deeper than {nesting} levels"));
        } else if deepest > LONGEST_CHAIN {
            return Err(format!("one expression in it is longer than {LONGEST_CHAIN} tokens"));
        }
    }
    Ok(())
}

impl Analysis {
    fn flag(&mut self, hazard: Hazard, evidence: impl Into<String>) {
        self.hides_tables |= hazard == Hazard::Unreadable;
        if !self.hazards.iter().any(|(known, _)| *known == hazard) {
            self.hazards.push((hazard, evidence.into()));
        }
    }

    fn writes(&mut self, evidence: &str) {
        self.write.get_or_insert_with(|| evidence.into());
    }
}
