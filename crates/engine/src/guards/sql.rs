//! The guard on SQL, whether a tool takes it or a command hands it to a database client.

use callgate_detect::sql::{self, Analysis, Hazard};
use callgate_policy::Verdict;
use callgate_policy::language::NamePattern;
use callgate_policy::settings::guards::Dialect;

use super::{Report, quoted};
use crate::reach::Statement;
use crate::{Case, Rule};

pub static READ_ONLY: Rule = Rule {
    name: "sql.read-only",
    verdict: Verdict::Deny,
    summary: "SQL that changes something is given to a tool that only reads.",
    rationale: "Many read-only servers only check the first word. A write can follow a semicolon, or sit in a `WITH`, \
        an `EXPLAIN ANALYZE` or a function. Keywords in strings, comments and names pass.",
};

pub static UNBOUNDED: Rule = Rule {
    name: "sql.unbounded",
    verdict: Verdict::Ask,
    summary: "SQL changes or deletes every row of a table.",
    rationale: "A missing `WHERE`, or one such as `1 = 1`, is the classic way to lose a table's data.",
};

pub static DROP: Rule = Rule {
    name: "sql.drop",
    verdict: Verdict::Ask,
    summary: "SQL drops a table, a column or another object.",
    rationale: "What it held is gone. Dropping a constraint or a default passes.",
};

pub static PRIVILEGE: Rule = Rule {
    name: "sql.privilege",
    verdict: Verdict::Ask,
    summary: "SQL changes accounts, rights or the database server itself.",
    rationale: "A grant or a new account outlives the conversation and opens the database to others.",
};

pub static OUTSIDE: Rule = Rule {
    name: "sql.outside",
    verdict: Verdict::Ask,
    summary: "SQL makes the database read or write files, run programs or contact other servers.",
    rationale: "The database does this with its own rights, past the guards on paths, commands and URLs.",
};

pub static TABLE: Rule = Rule {
    name: "sql.table",
    verdict: Verdict::Deny,
    summary: "SQL names a table that is not among the `tables` that the policy sets, or hides which tables it uses.",
    rationale: "Subqueries, joins and `WITH` clauses all count. Without `tables` in the policy this rule does not apply.",
};

pub static UNREADABLE: Rule = Rule {
    name: "sql.unreadable",
    verdict: Verdict::Ask,
    summary: "What some SQL does cannot be told: it is malformed, too large, or runs code that it builds itself.",
    rationale: "A check that fails must not let a change through. A query in syntax that the parser lacks passes if no \
        word in it could start a change.",
};

pub fn check(case: &Case<'_>, statements: &mut [Statement], report: &mut Report<'_>) {
    let settings = &case.call.tool.policy.settings.guards;
    for statement in statements {
        let dialect = statement.client.as_deref().and_then(dialect_of_client).or(settings.dialect).map(name_of);
        let analysis = sql::analyse(&statement.sql, dialect, case.policy.settings.limits.nesting);
        if let Some(write) = analysis.write.as_ref().filter(|_| !case.call.tool.profile.tier.writes()) {
            let message =
                format!("This tool is only for reading, but the SQL changes something with {}.", quoted(write));
            report.add(
                READ_ONLY.finding(message).with_remedy("Use a tool that may write, or give this one a writing `tier`."),
            );
        }
        report_hazards(&analysis, report);
        if let Some(allowed) = &settings.tables {
            check_tables(&analysis, allowed, report);
        }
        statement.writes = analysis.write.is_some();
        statement.tables = analysis.tables.into_iter().collect();
    }
}

fn report_hazards(analysis: &Analysis, report: &mut Report<'_>) {
    for (hazard, evidence) in &analysis.hazards {
        let shown = quoted(evidence);
        let finding = match hazard {
            Hazard::Unbounded => {
                UNBOUNDED.finding(format!("This SQL changes every row: {shown} has no condition that limits it."))
            }
            Hazard::Drop => DROP.finding(format!("This SQL removes part of the database for good, with {shown}.")),
            Hazard::Privilege => {
                PRIVILEGE.finding(format!("This SQL changes accounts, rights or the server itself, with {shown}."))
            }
            Hazard::Outside => {
                OUTSIDE.finding(format!("This SQL reaches files, programs or other servers, with {shown}."))
            }
            Hazard::Unreadable => UNREADABLE.finding(format!("Callgate cannot tell what this SQL does: {evidence}.")),
        };
        report.add(finding.about(evidence));
    }
}

fn check_tables(analysis: &Analysis, allowed: &[NamePattern], report: &mut Report<'_>) {
    let is_allowed = |table: &str| {
        let short = ["public.", "main.", "dbo."].iter().find_map(|schema| table.strip_prefix(schema));
        allowed.iter().any(|pattern| pattern.matches(table) || short.is_some_and(|short| pattern.matches(short)))
    };
    for table in analysis.tables.iter().filter(|table| !is_allowed(table)) {
        let message = format!("This SQL uses {}, which is not among the tables that the policy allows.", quoted(table));
        report.add(TABLE.finding(message).about(table).with_remedy("Add it to `guards.tables`."));
    }
    if analysis.hides_tables {
        report.add(TABLE.finding("The policy allows only certain tables, and this SQL does not show which it uses."));
    }
}

fn dialect_of_client(client: &str) -> Option<Dialect> {
    match client {
        "psql" | "pgcli" => Some(Dialect::PostgreSql),
        "mysql" | "mariadb" | "mycli" => Some(Dialect::MySql),
        "sqlite" | "sqlite3" => Some(Dialect::Sqlite),
        "sqlcmd" => Some(Dialect::MsSql),
        "duckdb" => Some(Dialect::DuckDb),
        _ => None,
    }
}

fn name_of(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::PostgreSql => "postgresql",
        Dialect::MySql => "mysql",
        Dialect::Sqlite => "sqlite",
        Dialect::MsSql => "mssql",
        Dialect::DuckDb => "duckdb",
        Dialect::BigQuery => "bigquery",
        Dialect::Snowflake => "snowflake",
        Dialect::ClickHouse => "clickhouse",
    }
}
