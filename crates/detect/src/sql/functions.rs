//! Functions that do more than compute a value.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

use super::keywords::is_one_of;
use super::{Analysis, Hazard};

/// Functions that reach files, programs or other servers. A final `*` stands for any ending.
#[rustfmt::skip]
const OUTSIDE_FUNCTIONS: &[&str] = &[
    "pg_read_*", "pg_ls_*", "pg_stat_file", "pg_file_*", "pg_logdir_ls", "lo_import", "lo_export", "dblink*", "http",
    "http_get", "http_post", "http_put", "http_delete", "load_file", "sys_exec", "sys_eval", "load_extension",
    "readfile", "writefile", "fsdir", "edit", "fts3_tokenizer", "xp_*", "sp_oacreate", "sp_oamethod", "sp_execute_external_script",
    "openrowset", "opendatasource", "openquery", "read_csv*", "read_json*", "read_ndjson*", "read_parquet",
    "read_text", "read_blob", "read_xlsx", "parquet_scan", "sqlite_scan", "postgres_scan", "getenv", "file", "url",
    "s3", "remote", "executable", "utl_http", "utl_file", "external_query",
];
#[rustfmt::skip]
const ADMINISTRATIVE_FUNCTIONS: &[&str] = &[
    "pg_terminate_backend", "pg_cancel_backend", "pg_reload_conf", "pg_promote", "pg_drop_replication_slot",
    "sp_configure", "sp_addsrvrolemember", "sp_addrolemember", "sp_addlogin",
];
const WRITING_FUNCTIONS: &[&str] =
    &["nextval", "setval", "set_config", "lo_unlink", "lo_creat*", "lo_put", "lo_from_bytea", "pg_stat_reset*"];
/// Functions that run a query, or read a table, that is given to them as text.
const INDIRECT_FUNCTIONS: &[&str] = &[
    "query_to_xml*",
    "table_to_xml*",
    "schema_to_xml*",
    "database_to_xml*",
    "ts_stat",
    "query",
    "query_table",
    "schedule",
    "schedule_in_database",
];

/// Notes what `word` does if it is a function. `called` says that brackets follow it.
pub fn note_function(word: &Word, called: bool, before: Option<&Token>, found: &mut Analysis) {
    let name = word.value.to_ascii_lowercase();
    // PostgreSQL also calls `argument.function`, and procedures need no brackets.
    let unmistakable = ["pg_", "lo_", "xp_", "sp_", "utl_"].iter().any(|prefix| name.starts_with(prefix));
    let bare_call = matches!(before, Some(Token::Period)) && !name.starts_with("xp_")
        || matches!(before, Some(Token::Word(word)) if is_one_of(&word.value, &["exec", "execute"]))
        || name == "xp_cmdshell";
    if !(called || unmistakable && (bare_call || name.starts_with("utl_"))) {
        return;
    }
    let listed = |names: &[&str]| {
        names.iter().any(|known| known.strip_suffix('*').map_or(name == *known, |start| name.starts_with(start)))
    };
    if listed(OUTSIDE_FUNCTIONS) {
        found.flag(Hazard::Outside, name);
    } else if listed(ADMINISTRATIVE_FUNCTIONS) {
        found.writes(&name);
        found.flag(Hazard::Privilege, name);
    } else if listed(WRITING_FUNCTIONS) {
        found.writes(&name);
    } else if listed(INDIRECT_FUNCTIONS) {
        found.flag(Hazard::Unreadable, format!("{name} runs a query that is given as text"));
    }
}

/// Notes what the `body` of a new function could do when it is called, as far as its words show.
pub fn note_body(body: &str, found: &mut Analysis) {
    for word in body.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        if is_one_of(word, &["drop", "truncate", "grant", "alter", "execute", "copy"]) {
            found.flag(Hazard::Unreadable, format!("it defines a function with {} inside", word.to_uppercase()));
        } else if word.contains('_') || word.eq_ignore_ascii_case("dblink") {
            note_function(
                &Word { value: word.into(), quote_style: None, keyword: Keyword::NoKeyword },
                true,
                None,
                found,
            );
        }
    }
    if body.to_ascii_lowercase().split(';').any(|part| part.contains("delete from") && !part.contains("where")) {
        found.flag(Hazard::Unbounded, "DELETE in a new function");
    }
}
