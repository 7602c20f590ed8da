use super::Hazard::*;
use super::*;

fn of(sql: &str) -> Analysis {
    analyse(sql, None, 128)
}

/// Fails with every statement that `is_right` rejects.
fn check_all(statements: &[&str], is_right: impl Fn(&Analysis) -> bool) {
    let wrong: Vec<_> = statements.iter().map(|sql| (sql, of(sql))).filter(|(_, found)| !is_right(found)).collect();
    assert!(wrong.is_empty(), "{}", wrong.iter().map(|case| format!("{case:?}\n")).collect::<String>());
}

fn all_have(hazard: Hazard, statements: &[&str]) {
    check_all(statements, |found| found.hazards.iter().any(|(kind, _)| *kind == hazard));
}

#[test]
fn reads_pass_in_every_dialect() {
    check_all(
        &[
            "",
            "\u{feff}select 1;\r\n",
            "SELECT note FROM t WHERE note = 'x; DROP TABLE t' -- delete these later",
            "--delete nothing\nSELECT 1",
            "# drop nothing\nSELECT `delete`, `update` FROM `t`",
            "SELECT TOP 5 [update], [drop] FROM dbo.[t] WITH (NOLOCK)",
            "SELECT data->>'a', tags[1], $1::int FROM t WHERE name ~ '\\d+' FOR UPDATE",
            "SELECT 'it\\'s' FROM t",
            "SELECT replace(url, 'a', 'b'), file, t.xp_total, substring(a FROM '.+') FROM t",
            "SELECT * FROM t WHERE a IS DISTINCT FROM 'a.b'",
            "SELECT a FROM t ORDER BY a USING > SOME NEW CLAUSE",
            "EXPLAIN QUERY PLAN SELECT 1",
            "EXPLAIN (ANALYZE, BUFFERS) SELECT 1",
            "PRAGMA table_info(users)",
            "PRAGMA main.table_info('users')",
            "PRAGMA user_version",
            "SHOW CREATE TABLE t",
            "DESCRIBE t",
            "EXEC sp_help 'users'",
            "SELECT a, shutdown, 1 AS delete FROM t ORDER BY shutdown",
            "SELECT a & \"b\", substring(lower(a) || b || c || d FROM '.+') FROM t",
            "BEGIN; SET search_path TO app; SELECT 1; COMMIT",
            "(SELECT 1) UNION (SELECT 2)",
            "COPY (SELECT 1) TO STDOUT",
        ],
        |found| found.write.is_none() && found.hazards.is_empty(),
    );
}

#[test]
fn ordinary_writes_are_writes_and_no_hazard() {
    check_all(
        &[
            "INSERT INTO file (name) VALUES ('a') ON CONFLICT (name) DO UPDATE SET name = 'b'",
            "INSERT OR REPLACE INTO t VALUES (1)",
            "UPDATE `t` SET a = 1 WHERE 1 = 1 AND id = 7",
            "DELETE FROM t WHERE id IN (SELECT id FROM old)",
            "DELETE FROM t WHERE deleted_at IS NOT NULL",
            "DELETE FROM t WHERE id > 900",
            "CREATE TABLE url (id int PRIMARY KEY, u int REFERENCES u (id) ON DELETE CASCADE)",
            "CREATE TABLE role (name text)",
            "CREATE INDEX i ON t (a)",
            "UPDATE t SET a = 'x\\'y' WHERE id = %s",
            "CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN NEW.a = now(); RETURN NEW; END; $$ LANGUAGE plpgsql",
            "CREATE OR REPLACE VIEW v AS SELECT 1",
            "CREATE EXTENSION IF NOT EXISTS pgcrypto",
            "CREATE TRIGGER g AFTER UPDATE ON t BEGIN UPDATE t SET n = 1 WHERE id = NEW.id; END",
            "ALTER TABLE t ADD COLUMN c int, ALTER COLUMN d DROP NOT NULL",
            "SELECT * INTO copy FROM t",
            "SELECT setval('s', 1)",
            "EXPLAIN ANALYZE DELETE FROM t WHERE id = 1",
            "SET transaction_read_only = off",
            "PRAGMA foreign_keys = ON",
        ],
        |found| found.write.is_some() && found.hazards.is_empty(),
    );
}

#[test]
fn changes_to_every_row_are_seen() {
    all_have(
        Unbounded,
        &[
            "update t set a = 1",
            "DELETE FROM t WHERE 1=1",
            "DELETE FROM t WHERE id = 3 OR ('a' = 'a')",
            "DELETE FROM t WHERE true",
            "DELETE FROM t WHERE id = id",
            "DELETE FROM t WHERE id > 0",
            "DELETE FROM t WHERE id IN (select id from t)",
            "DELETE FROM t WHERE name LIKE '%'",
            "DELETE FROM t -- WHERE id = 1",
            "DELETE FROM t # WHERE id = 1",
            "WITH d AS (DELETE FROM t RETURNING *) SELECT 1",
            "TRUNCATE t",
            "DELETE FROM t LIMIT 99999999",
            "CREATE FUNCTION f() RETURNS void AS $$ DELETE FROM t $$ LANGUAGE sql",
        ],
    );
}

#[test]
fn a_statement_cannot_hide_between_dialects() {
    all_have(
        Drop,
        &[
            "DROP/**/TABLE t",
            "ALTER TABLE t DROP COLUMN c",
            "SELECT 'a\\'; DROP TABLE t; --'",
            "SELECT 'a\\''; DROP TABLE t; -- '",
            "SELECT 1 /* /* */; DROP TABLE t; -- */",
            "SELECT 1; /*!50000 DROP TABLE t */",
            "SELECT 1 # 2; DROP TABLE t",
            "SELECT 1 --x\r; DROP TABLE t",
            "SELECT 'a\\' SOME NEW CLAUSE; DROP TABLE t; --'",
        ],
    );
}

#[test]
fn rights_files_and_opaque_code_are_seen() {
    all_have(
        Privilege,
        &["GRANT ALL ON t TO public", "ALTER USER a WITH SUPERUSER", "SET ROLE admin", "CREATE USER 'a'@'%'"],
    );
    all_have(
        Outside,
        &[
            "SELECT pg_catalog.\"pg_read_file\" ('a')",
            "SELECT ('a'::text).pg_read_file",
            "SELECT 1 INTO OUTFILE 'a'",
            "SELECT * FROM 'a.csv'",
            "COPY t TO PROGRAM 'stdout'",
            "ATTACH DATABASE 'a' AS a",
            "VACUUM INTO 'a'",
            "EXEC master..xp_cmdshell 'a'",
            "LOAD DATA INFILE 'a' INTO TABLE t",
        ],
    );
    all_have(
        Unreadable,
        &[
            "DO $$ BEGIN END $$",
            "SELECT 'a",
            "SELEKT 1",
            "?",
            "SELECT 1 DROP TABLE t",
            "SELECT U&\"\\0061\"(1)",
            "SELECT 1 /*M! x */",
        ],
    );
}

#[test]
fn with_names_hide_tables_only_where_they_are_in_scope() {
    for (sql, wanted) in [
        ("WITH r AS (SELECT * FROM A.\"B\") SELECT * FROM r, generate_series(1, 2)", &["a.b"][..]),
        ("WITH s AS (SELECT * FROM s) SELECT * FROM s", &["s"]),
        ("SELECT * FROM (WITH s AS (SELECT 1) SELECT * FROM s) x, s", &["s"]),
        ("WITH s AS (SELECT 1) DELETE FROM s WHERE id = 1", &["s"]),
        ("WITH RECURSIVE r AS (SELECT 1 UNION SELECT * FROM r) SELECT (SELECT 1 FROM t) FROM r", &["t"]),
    ] {
        let found = of(sql);
        assert!(found.tables.iter().eq(wanted) && !found.hides_tables, "{sql}: {found:?}");
    }
}

#[test]
fn deep_and_long_input_is_refused_and_large_input_is_not() {
    for (piece, fits) in [("+1", 3900), ("::a", 3900), (" UNION SELECT 1,2", 3900), (" OR a=1", 1900)] {
        assert_eq!(of(&format!("SELECT 1{}", piece.repeat(fits))).hazards, [], "{piece}");
        all_have(Unreadable, &[&format!("SELECT 1{}", piece.repeat(9000))]);
    }
    assert_eq!(of(&format!("SELECT 1 FROM a{}", " JOIN a".repeat(3900))).hazards, []);
    assert_eq!(of(&format!("{}SELECT 1", "IF 1=1 ".repeat(1900))).write, None);
    all_have(Unreadable, &[&format!("SELECT {}", "(".repeat(129)), &"SELECT 1;".repeat(MOST_BYTES / 8)]);
    assert_eq!(of(&format!("INSERT INTO t VALUES (1, 2){}", ", (1, 2)".repeat(10_000))).hazards, []);
}

#[test]
fn a_drop_after_any_query_is_never_clean() {
    let pieces =
        [" a", " 'x'", " \"y\"", ",", " (1)", " + 1", " FROM t", " /* c */", " -- c\n", " [z]", " WHERE", " é"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let query: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert_eq!(of(&format!("SELECT{query}")).write, None, "{query}");
        all_have(Drop, &[&format!("SELECT{query}; DROP TABLE t")]);
    }
}

#[test]
fn no_keyword_ends_the_text_early() {
    for keyword in sqlparser::keywords::ALL_KEYWORDS {
        all_have(Drop, &[&format!("SELECT 1 {keyword}; DROP TABLE t")]);
    }
    all_have(Unbounded, &["SELECT a FROM t end; DELETE FROM t", "BEGIN; SELECT 1 END; UPDATE t SET a = 1; COMMIT"]);
}

#[test]
fn a_change_cannot_pose_as_part_of_a_read() {
    all_have(
        Unreadable,
        &[
            "SELECT 1 DELETE FROM t",
            "WITH a AS (SELECT 1) SELECT (1) DELETE FROM t",
            "SELECT * FROM t SHUTDOWN",
            "SELECT cron.schedule('* * * * *', 'DELETE FROM t')",
        ],
    );
    check_all(&["EXEC sp_help 't' DELETE FROM t", "EXEC sp_who DROP TABLE t"], |found| !found.hazards.is_empty());
    all_have(Outside, &["CREATE FUNCTION f() RETURNS int AS 'f.so' LANGUAGE C"]);
}

#[test]
fn only_a_plainly_temporary_table_may_be_dropped() {
    check_all(
        &["DROP TEMPORARY TABLE IF EXISTS x", "DROP TABLE pg_temp.x", "DROP TABLE #x", "DROP TABLE IF EXISTS #x, #y;"],
        |found| found.hazards.is_empty() && found.write.is_some(),
    );
    all_have(
        Drop,
        &[
            "DROP TABLE pg_temp.x, t",
            "DROP TABLE #x, t",
            "DROP TABLE \"#x\"",
            "DROP TABLE temp.x",
            "DROP TABLE pg_temp",
            "DROP TABLE #x\nt",
            "DROP TABLE #x; DROP TABLE t",
            "DROP TABLE #x DROP TABLE t",
        ],
    );
}

#[test]
fn long_lists_of_data_hide_nothing_and_other_long_statements_get_no_tree() {
    let (rows, ids) = ("(-1, 'a', now()), ".repeat(2000), "1, ".repeat(9000));
    for (long, short) in [
        (format!("INSERT INTO t VALUES {rows}(2) RETURNING a, b"), "INSERT INTO t VALUES (2)"),
        (format!("DELETE FROM t WHERE id IN ({ids}2)"), "DELETE FROM t WHERE id IN (2)"),
        (format!("DELETE FROM t WHERE 1 IN ({ids}2)"), "DELETE FROM t WHERE 1 IN (2)"),
        (format!("SELECT 1 IN ({ids}(SELECT a FROM u), 2) FROM t"), "SELECT 1 FROM t, u"),
        (format!("SELECT 1 IN ({ids}pg_read_file('a'), 2)"), "SELECT pg_read_file('a')"),
        (format!("SELECT * FROM (VALUES {rows}(2)) v, (u), t; DROP TABLE w"), "SELECT * FROM u, t; DROP TABLE w"),
    ] {
        let [long, short] = [&long, short].map(|sql| analyse(sql, Some("sqlite"), 128));
        assert_eq!(long, short);
    }
    let wide = format!("SELECT * FROM {}t", "t,".repeat(9000));
    assert_eq!(of(&wide), Analysis { hides_tables: true, ..Analysis::default() });
    all_have(Drop, &[&format!("{wide}; DROP TABLE t")]);
    all_have(Unreadable, &[&format!("WITH d AS (DELETE FROM u RETURNING *) {wide}")]);
}
