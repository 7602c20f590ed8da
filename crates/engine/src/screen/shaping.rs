//! Counts and caps rows, caps size, and removes named fields.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::Range;

use callgate_policy::Verdict;
use callgate_policy::language::NamePattern;
use callgate_policy::settings::results::Results;

use super::json::{self, Token, Tokens};
use super::table::Table;
use super::{Edit, Part, Screening, counted};
use crate::Rule;

pub(super) static MANY_ROWS: Rule = Rule {
    name: "results.many-rows",
    verdict: Verdict::Allow,
    summary: "A result has more than 10,000 rows, or more than `results.alert_rows`.",
    rationale: "Few tasks need a whole table, and copying one out starts with reading it. Long prose and source files \
                have lines, not rows, and pass.",
};

pub(super) static CUT: Rule = Rule {
    name: "results.cut",
    verdict: Verdict::Allow,
    summary: "A result is over `results.max_rows` or `results.max_bytes`.",
    rationale: "The first part arrives, with a line that tells the agent that the rest is missing.",
};

pub(super) static TOO_LARGE: Rule = Rule {
    name: "results.too-large",
    verdict: Verdict::Deny,
    summary: "A result's structured content is over `results.max_bytes`.",
    rationale: "Structured content that is cut at a byte would no longer be JSON, so the result is withheld.",
};

pub(super) static FIELD_REMOVED: Rule = Rule {
    name: "results.field-removed",
    verdict: Verdict::Allow,
    summary: "A result has a field or column that `results.remove_fields` names.",
    rationale: "The name stays and the value goes, so that the result keeps its shape.",
};

const ALERT_ROWS: usize = 10_000;
const REMOVED: &str = "[removed]";

/// Returns what the agent must be told about the cuts.
pub(super) fn apply(settings: &Results, parts: &[Part<'_>], screening: &mut Screening) -> Vec<String> {
    let limit = |setting: Option<NonZeroUsize>, default| setting.map_or(default, NonZeroUsize::get);
    let (alert_rows, max_rows) = (limit(settings.alert_rows, ALERT_ROWS), limit(settings.max_rows, usize::MAX));
    let max_bytes = limit(settings.max_bytes, usize::MAX);

    let (mut rows, mut text_bytes, mut removed) = (0, 0, BTreeSet::new());
    for (&part, edits) in parts.iter().zip(&mut screening.edits) {
        // A row takes at least two bytes.
        if part.text.len() / 2 >= alert_rows.min(max_rows) {
            rows = rows.max(cap_rows(part, alert_rows, max_rows, edits));
        }
        if !settings.remove_fields.is_empty() {
            let mut is_named = |name: &str| {
                let pattern = settings.remove_fields.iter().find(|pattern| pattern.matches(name));
                removed.extend(pattern.map(NamePattern::as_str));
                pattern.is_some()
            };
            remove_fields(part, &mut is_named, edits);
            if let Some(table) = Table::of(part.text).filter(|_| !part.json) {
                remove_columns(&table, is_named, edits);
            }
        }
        if !part.json {
            let room = max_bytes.saturating_sub(text_bytes);
            text_bytes += part.text.len();
            edits.extend(
                (part.text.len() > room).then(|| (part.text.floor_char_boundary(room)..part.text.len(), String::new())),
            );
        } else if part.text.len() > max_bytes {
            let message =
                format!("The result has {} bytes of structured content; the limit is {max_bytes}.", part.text.len());
            screening
                .findings
                .push(TOO_LARGE.finding(message).with_remedy("Ask for less, or raise `results.max_bytes`."));
        }
    }

    if rows > alert_rows {
        screening.findings.push(MANY_ROWS.finding(format!("The result has {rows} rows, more than {alert_rows}.")));
    }
    for name in removed {
        screening.findings.push(FIELD_REMOVED.finding(format!("The result has the field {name:?}.")).about(name));
    }
    let cuts =
        [(rows, max_rows, "row"), (text_bytes, max_bytes, "byte")].into_iter().filter(|(size, most, _)| size > most);
    let notices: Vec<_> =
        cuts.map(|(size, most, unit)| format!("The result is cut to {} of {size}.", counted(most, unit))).collect();
    screening.findings.extend(notices.iter().map(|notice| CUT.finding(notice)));
    notices
}

/// Cuts what is past `max_rows`. Returns the number of rows, or 0 where it is plainly within both limits.
fn cap_rows(part: Part<'_>, alert_rows: usize, max_rows: usize, edits: &mut Vec<Edit>) -> usize {
    let may_exceed = |byte| memchr::memchr_iter(byte, part.text.as_bytes()).count() >= alert_rows.min(max_rows);
    let table = (!part.json).then(|| Table::of(part.text)).flatten();
    if let Some(table) = table {
        if !may_exceed(b'\n') {
            return 0;
        }
        let excess = (max_rows < usize::MAX).then(|| table.rows().nth(max_rows)).flatten();
        edits.extend(excess.map(|row| (row.start..part.text.len(), String::new())));
        return table.rows().count();
    }
    // Without a cap, prose is not searched for lists: one that is long enough starts near the top.
    let head = &part.text.as_bytes()[..part.text.len().min(256)];
    let may_have_list = max_rows < usize::MAX || memchr::memchr2(b'[', b'{', head).is_some();
    if may_have_list && may_exceed(b',') { cap_lists(part, max_rows, edits) } else { 0 }
}

/// Returns the length of the longest list. A list directly inside another is a row, and is left whole.
fn cap_lists(part: Part<'_>, max_rows: usize, edits: &mut Vec<Edit>) -> usize {
    struct Open {
        is_list: bool,
        holds_rows: bool,
        items: usize,
        excess: usize,
    }
    let (mut open, mut longest) = (Vec::<Open>::new(), 0);
    let mut close = |list: Open, end: usize| {
        edits.extend((list.items > max_rows).then(|| (list.excess..end, String::new())));
        longest = longest.max(list.items);
    };
    for (token, span) in Tokens::of(part) {
        match token {
            Token::OpenList | Token::OpenObject => {
                let is_list = token == Token::OpenList;
                let holds_rows = is_list && open.last().is_none_or(|parent| !parent.is_list);
                open.push(Open { is_list, holds_rows, items: 1, excess: 0 });
            }
            Token::Comma => {
                if let Some(list) = open.last_mut().filter(|list| list.holds_rows) {
                    list.excess = if list.items == max_rows { span.start } else { list.excess };
                    list.items += 1;
                }
            }
            Token::Close => open.pop().into_iter().for_each(|list| close(list, span.start)),
            _ => {}
        }
    }
    // The server may have cut the text itself.
    open.into_iter().for_each(|list| close(list, part.text.len()));
    longest
}

fn remove_fields(part: Part<'_>, mut is_named: impl FnMut(&str) -> bool, edits: &mut Vec<Edit>) {
    let (mut tokens, mut previous) = (Tokens::of(part), 0..0);
    while let Some((token, span)) = tokens.next() {
        let name = &part.text[std::mem::replace(&mut previous, span)];
        if token != Token::Colon || !is_named(&json::unescaped(name.trim_matches(['"', '\'']))) {
            continue;
        }
        let Some((token, Range { start, end })) = tokens.next() else { return };
        let end = if matches!(token, Token::OpenList | Token::OpenObject) { tokens.skip_nested() } else { end };
        // Structured content keeps its types.
        let blank = match part.text.as_bytes()[start] {
            b'[' if part.json => "[]".into(),
            b'{' if part.json => "{}".into(),
            b't' | b'f' if part.json => "false".into(),
            b'n' if part.json => "null".into(),
            b'-' | b'0'..=b'9' if part.json => "0".into(),
            _ => format!("\"{REMOVED}\""),
        };
        edits.push((start..end, blank));
    }
}

fn remove_columns(table: &Table<'_>, is_named: impl FnMut(&str) -> bool, edits: &mut Vec<Edit>) {
    let named: Vec<bool> = table.header().into_iter().map(is_named).collect();
    if named.contains(&true) {
        let cells = table.rows().flat_map(|row| table.cells(row).zip(&named));
        edits.extend(cells.filter(|(cell, named)| **named && !cell.is_empty()).map(|(cell, _)| (cell, REMOVED.into())));
    }
}
