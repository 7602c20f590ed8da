//! What can be told from a statement's words, whether or not it parses.

use std::collections::BTreeSet;

use sqlparser::ast::DollarQuotedString;
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace, Word};

use super::functions::{note_body, note_function};
use super::{Analysis, Hazard};

/// Words that start a change, also in the middle of a statement.
pub const GRAVE: &[&str] = &[
    "insert", "update", "delete", "merge", "into", "drop", "truncate", "alter", "create", "grant", "revoke", "exec",
    "execute", "shutdown",
];

#[rustfmt::skip]
const READING_PRAGMAS: &[&str] = &[
    "table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list", "foreign_key_list",
    "foreign_key_check", "integrity_check", "quick_check", "storage_info", "show",
];

const DESCRIBING_PROCEDURES: &[&str] =
    &["sp_help", "sp_helptext", "sp_helpindex", "sp_columns", "sp_tables", "sp_spaceused", "sp_who"];

/// The words of each statement in one reading of the text.
#[derive(Default)]
pub struct Skim {
    /// Unquoted words in lower case, with `=` and `(` among them.
    statements: Vec<Vec<String>>,
    functions: Analysis,
    /// The reading stopped where this dialect's database would.
    cut: bool,
}

/// `whole` says that the tokens reach the end of the text. If not, the last statement is broken and cannot run.
pub fn skim(all: &[TokenWithSpan], whole: bool) -> Skim {
    let mut skim = Skim { cut: !whole, ..Skim::default() };
    let is_live = |token: &Token| matches!(token, Token::Whitespace(Whitespace::MultiLineComment(text)) if text.starts_with("M!"));
    if all.iter().any(|token| is_live(&token.token)) {
        skim.functions.flag(Hazard::Unreadable, "it has a comment that MariaDB would run");
    }
    let tokens: Vec<_> =
        all.iter().map(|token| &token.token).filter(|token| !matches!(token, Token::Whitespace(_))).collect();
    let mut statements = tokens.split(|token| **token == Token::SemiColon);
    if !whole {
        statements.next_back();
    }
    for statement in statements.filter(|statement| !statement.is_empty()) {
        if !matches!(statement[0], Token::Word(_) | Token::LParen) || statement.iter().any(|token| is_backtick(token)) {
            skim.cut = true;
            break;
        }
        skim.statements.push(words_of(statement, &mut skim.functions));
    }
    skim
}

/// The words of one statement. What its functions and strings do is noted in `found`.
fn words_of(statement: &[&Token], found: &mut Analysis) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    // For each open bracket, whether a `FROM` in it belongs to a function, as in `substring(a FROM '.')`.
    let mut in_function = Vec::new();
    let mut selects = false;
    for (at, token) in statement.iter().enumerate() {
        let back = |steps: usize| at.checked_sub(steps).map(|at| statement[at]);
        let follows =
            |steps, list: &[&str]| matches!(back(steps), Some(Token::Word(word)) if is_one_of(&word.value, list));
        let starts_with = |list: &[&str]| words.first().is_some_and(|first| is_one_of(first, list));
        match token {
            Token::Word(_) if back(1) == Some(&Token::Ampersand) && follows(2, &["u"]) => {
                found.flag(Hazard::Unreadable, "it spells a name in escapes");
            }
            Token::Word(word) => {
                let called = statement.get(at + 1) == Some(&&Token::LParen) && !names_a_table(&words);
                note_function(word, called, back(1), found);
                if word.quote_style.is_none() && in_function.is_empty() {
                    if selects && back(1).is_some_and(|before| starts_statement(before, word, statement.get(at + 1))) {
                        let keyword = word.value.to_uppercase();
                        found.flag(Hazard::Unreadable, format!("SQL Server would start a new statement at {keyword}"));
                        found.writes(&keyword);
                    }
                    selects |= word.value.eq_ignore_ascii_case("select");
                }
                let is_name = word.quote_style.is_some() || matches!(back(1), Some(Token::Period | Token::LBracket));
                words.push(if is_name && !starts_with(&["set", "pragma"]) {
                    "?".into()
                } else {
                    word.value.to_ascii_lowercase()
                });
            }
            Token::DollarQuotedString(DollarQuotedString { value: body, .. }) | Token::SingleQuotedString(body)
                if starts_with(&["create"]) && follows(1, &["as"]) =>
            {
                note_body(body, found)
            }
            Token::SingleQuotedString(text)
                if follows(1, &["from", "join"])
                    && !follows(2, &["distinct"])
                    && text.contains(['/', '.'])
                    && in_function.last() != Some(&true) =>
            {
                found.flag(Hazard::Outside, "a file in place of a table");
            }
            Token::Backslash if !matches!(statement.get(at + 1), Some(Token::Word(word)) if word.value == "G") => {
                found.flag(Hazard::Unreadable, "it has a command for the database client inside");
            }
            Token::Eq => words.push("=".into()),
            Token::LParen => {
                in_function.push(follows(1, &["substring", "trim", "extract", "overlay"]));
                words.extend((!words.is_empty()).then(|| "(".into()));
            }
            Token::RParen => drop(in_function.pop()),
            _ => {}
        }
    }
    if has_pair(&words, "into", &["outfile", "dumpfile"]) {
        found.flag(Hazard::Outside, "INTO OUTFILE");
        found.writes("INTO OUTFILE");
    }
    words
}

/// SQL Server needs no semicolon, so the `DELETE` in `SELECT 1 DELETE FROM t` is not the alias that the parser sees.
fn starts_statement(before: &Token, word: &Word, after: Option<&&Token>) -> bool {
    let leads_to_name = match before {
        Token::Word(word) => {
            word.quote_style.is_none() && is_one_of(&word.value, &["as", "select", "by", "where", "and"])
        }
        other => matches!(other, Token::Period | Token::Comma),
    };
    let starts = match after {
        Some(Token::Word(next)) => is_one_of(&word.value, &["delete"]) && is_one_of(&next.value, &["from"]),
        Some(_) => false,
        None => is_one_of(&word.value, &["shutdown"]),
    };
    starts && !leads_to_name
}

fn is_backtick(token: &Token) -> bool {
    matches!(token, Token::Char('`'))
        || matches!(token, Token::CustomBinaryOperator(operator) if operator.contains('`'))
}

/// In `INSERT INTO file (name)`, `file` is no function.
fn names_a_table(words: &[String]) -> bool {
    let creates =
        words.first().is_some_and(|first| first == "create") && !words.iter().take(12).any(|word| word == "select");
    words.last().is_some_and(|last| {
        is_one_of(last, &["into", "references", "key", "index"])
            || creates && is_one_of(last, &["table", "exists", "on"])
    })
}

impl Skim {
    pub fn is_whole(&self) -> bool {
        !self.cut
    }

    /// Whether it starts with a definition that any other database would stop at.
    pub fn is_postgresql_only(&self) -> bool {
        self.statements.first().is_some_and(|words| {
            words.first().is_some_and(|first| first == "create") && has_pair(words, "language", &["plpgsql"])
        })
    }

    /// Whether `other` shows no statement, grave word or function that this reading lacks.
    pub fn covers(&self, other: &Self) -> bool {
        let (own, theirs) = (self.skeleton(), other.skeleton());
        let functions = other.functions == self.functions || other.functions == Analysis::default();
        functions && (own == theirs || other.cut && own.starts_with(&theirs))
    }

    fn skeleton(&self) -> Vec<&str> {
        let marks = |(at, word): &(usize, &String)| {
            *at == 0 || is_one_of(word, GRAVE) || is_one_of(word, &["where", "from", "join"])
        };
        self.statements
            .iter()
            .flat_map(|words| words.iter().enumerate().filter(marks))
            .map(|(_, word)| &**word)
            .collect()
    }

    pub fn add_functions(&self, analysis: &mut Analysis) {
        self.functions.write.iter().for_each(|write| analysis.writes(write));
        self.functions.hazards.iter().for_each(|(hazard, evidence)| analysis.flag(*hazard, evidence));
    }

    /// Judges statements that did not parse by their words alone.
    pub fn add_statements(&self, analysis: &mut Analysis) {
        for words in &self.statements {
            classify(words, analysis);
            analysis.hides_tables = true;
            let inner: BTreeSet<_> = words.windows(2).filter_map(|pair| starts_a_change(&pair[0], &pair[1])).collect();
            let first = words.first().map_or("", String::as_str);
            let defines = is_one_of(first, &["grant", "revoke", "show"]);
            if let Some(word) = inner.iter().find(|_| !defines) {
                analysis.writes(&word.to_uppercase());
                analysis.flag(Hazard::Unreadable, format!("it does not parse and has {} inside", word.to_uppercase()));
            } else if is_one_of(first, &["update", "delete", "merge"]) {
                analysis.flag(Hazard::Unreadable, format!("its {} does not parse", first.to_uppercase()));
            }
        }
    }
}

/// `word`, unless it only continues a clause, as in `ON DELETE` or `FOR UPDATE`.
fn starts_a_change<'w>(before: &str, word: &'w str) -> Option<&'w str> {
    let clause = ["on", "for", "do", "key", "before", "after", "of", "or", "insert", "ignore", "replace", "as"];
    let continues =
        is_one_of(before, &clause) && is_one_of(word, &["insert", "update", "delete", "into"]) && before != "as";
    (is_one_of(word, GRAVE) && !continues).then_some(word)
}

/// Judges a parsed statement that is neither a query nor a change of rows, by how it is written back.
pub fn classify_text(statement: &str, analysis: &mut Analysis) {
    let (tokens, _) = super::tokenise(&GenericDialect, statement);
    classify(skim(&tokens, true).statements.first().map_or(&[], Vec::as_slice), analysis);
}

fn classify(words: &[String], analysis: &mut Analysis) {
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let has = |wanted: &[&str]| words.iter().any(|word| is_one_of(word, wanted));
    // The kind of object comes after such modifiers as `OR REPLACE TEMPORARY`.
    let about = |kinds: &[&str]| {
        let modifier = ["or", "replace", "temp", "temporary", "persistent", "trusted", "unique", "aggregate"];
        words.iter().skip(1).find(|word| !is_one_of(word, &modifier)).is_some_and(|word| is_one_of(word, kinds))
    };
    let accounts = ["user", "role", "login", "group", "policy", "system", "default", "authorization", "secret"];
    let hazard = match word(0) {
        "begin" | "start" if !has(&["write"]) => return,
        "select" | "with" | "values" | "table" | "from" | "show" | "describe" | "desc" | "explain" | "summarize"
        | "use" | "commit" | "end" | "rollback" | "savepoint" | "release" | "declare" | "fetch" | "close" | "print"
        | "prepare" | "deallocate" | "if" | "while" | "go" => return,
        "pragma" if has(&["writable_schema"]) => Some(Hazard::Privilege),
        "pragma" if has(READING_PRAGMAS) || !has(&["=", "(", "optimize", "wal_checkpoint", "incremental_vacuum"]) => {
            return;
        }
        "set" | "reset"
            if has(&[
                "role",
                "authorization",
                "session_authorization",
                "password",
                "global",
                "persist",
                "persist_only",
            ]) =>
        {
            Some(Hazard::Privilege)
        }
        "set" | "reset" if !has(&["write", "all"]) && !words.iter().any(|word| word.contains("read_only")) => return,
        "drop" if about(&accounts) => Some(Hazard::Privilege),
        "drop" if !word(1).starts_with("temp") => Some(Hazard::Drop),
        "truncate" => Some(Hazard::Unbounded),
        "grant" | "revoke" | "deny" | "reassign" | "kill" | "shutdown" | "reconfigure" => Some(Hazard::Privilege),
        "create" | "alter" if about(&accounts) && !(word(0) == "create" && about(&["policy"])) => {
            Some(Hazard::Privilege)
        }
        "create" if about(&["server", "foreign", "subscription", "assembly", "language", "external", "stage"]) => {
            Some(Hazard::Outside)
        }
        "create" if about(&["function", "procedure", "extension"]) && has(UNTRUSTED_LANGUAGES) => Some(Hazard::Outside),
        "create" if about(&["function", "procedure"]) && has_pair(words, "language", &["c", "internal"]) => {
            Some(Hazard::Outside)
        }
        "create" if word(2) == "replace" && is_one_of(word(3), &["table", "schema", "database"]) => Some(Hazard::Drop),
        "alter" if has(&["disable"]) && has(&["security"]) || has_pair(words, "owner", &["to"]) => {
            Some(Hazard::Privilege)
        }
        "alter" if drops_data(words) => Some(Hazard::Drop),
        "alter" if is_one_of(word(3), &["delete", "update"]) => Some(Hazard::Unreadable),
        "insert" if has_pair(words, "overwrite", &["directory", "local"]) => Some(Hazard::Outside),
        "insert" if word(1) == "overwrite" => Some(Hazard::Unbounded),
        "copy" if has(&["stdout"]) && !has(&["program"]) => return,
        "copy" if has(&["stdin"]) && !has(&["program"]) => None,
        "vacuum" if has(&["into"]) => Some(Hazard::Outside),
        "copy" | "load" | "install" | "attach" | "unload" | "export" | "import" | "put" | "bulk" | "backup"
        | "restore" | "source" | "system" => Some(Hazard::Outside),
        "exec" | "execute" if is_one_of(word(1), DESCRIBING_PROCEDURES) => return,
        "exec" | "execute" | "do" => Some(Hazard::Unreadable),
        "insert" | "replace" | "upsert" | "update" | "delete" | "merge" | "create" | "alter" | "drop" | "rename"
        | "comment" | "call" | "vacuum" | "analyze" | "reindex" | "refresh" | "optimize" | "cluster" | "lock"
        | "unlock" | "pragma" | "set" | "reset" | "begin" | "start" | "notify" | "listen" | "unlisten" | "detach"
        | "discard" | "flush" | "checkpoint" => None,
        _ => return analysis.flag(Hazard::Unreadable, "it does not start like any known statement"),
    };
    analysis.writes(&word(0).to_uppercase());
    let takes_object = is_one_of(word(0), &["drop", "create", "alter", "set"]);
    let evidence = words[..words.len().min(if takes_object { 2 } else { 1 })].join(" ").to_uppercase();
    match hazard {
        Some(Hazard::Unreadable) => {
            analysis.flag(Hazard::Unreadable, format!("{evidence} runs code that cannot be checked"))
        }
        Some(Hazard::Drop) if word(0) == "alter" => analysis.flag(Hazard::Drop, format!("{evidence} … DROP")),
        Some(Hazard::Drop) if word(0) == "create" => analysis.flag(Hazard::Drop, "CREATE OR REPLACE"),
        Some(hazard) => analysis.flag(hazard, evidence),
        None => {}
    }
}

const UNTRUSTED_LANGUAGES: &[&str] =
    &["plpythonu", "plpython3u", "plperlu", "pltclu", "plsh", "soname", "file_fdw", "dblink", "adminpack"];

/// `DROP COLUMN` loses data, but `DROP NOT NULL` and `DROP CONSTRAINT` do not.
fn drops_data(words: &[String]) -> bool {
    let harmless =
        ["not", "default", "constraint", "index", "key", "foreign", "primary", "check", "identity", "expression"];
    words.windows(2).any(|pair| is_one_of(&pair[0], &["drop", "truncate"]) && !is_one_of(&pair[1], &harmless))
}

fn has_pair(words: &[String], first: &str, second: &[&str]) -> bool {
    words.windows(2).any(|pair| pair[0] == first && is_one_of(&pair[1], second))
}

pub fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|known| known.eq_ignore_ascii_case(word))
}
