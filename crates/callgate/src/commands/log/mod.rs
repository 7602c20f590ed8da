//! `callgate log`

mod bookmark;
mod line;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use callgate_engine::event::Body;
pub use callgate_monitor::events::Record;
use callgate_policy::Verdict;
use callgate_store::{EventId, Filter};
use callgate_tuning::replay::Selection;

use self::bookmark::Bookmark;
pub use self::line::line;
use super::selection::SelectionArgs;
use crate::context;
use crate::output::{self, Format, say};

const TEXT_LIMIT: usize = 50;
const PAGE: usize = 1000;
const FOLLOW_POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Only this user
    #[arg(long)]
    user: Option<String>,
    /// Only this verdict: allow, challenge, ask, deny or quarantine
    #[arg(long, value_parser = verdict)]
    verdict: Option<Verdict>,
    /// Only events with a finding of this rule
    #[arg(long)]
    rule: Option<String>,
    /// Only the last N [default: 50 as text, all as JSON]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Only events after the one with this id
    #[arg(long, value_name = "ID")]
    after: Option<EventId>,
    /// Go on from where the last run with this file stopped
    #[arg(long, value_name = "FILE", conflicts_with = "limit")]
    cursor_file: Option<PathBuf>,
    /// Keep printing new events
    #[arg(long, short)]
    follow: bool,
    /// `json` prints every event as JSON Lines; `text` leaves out routine results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn verdict(word: &str) -> serde_json::Result<Verdict> {
    serde_json::from_value(word.to_lowercase().into())
}

pub fn run(args: Args) -> Result<ExitCode> {
    let gate = context::records()?;
    let store = gate.open_log()?;
    if let Err(error) = store.settle() {
        output::warn(&format!(
            "the newest reads and results are not shown, because the log cannot be written: {error}"
        ));
    }
    let Selection { since, conversation, server, tool } = args.selection.resolve(&gate)?;
    let bookmark = args.cursor_file.as_deref().map(Bookmark);
    let resumed = bookmark.as_ref().map(|bookmark| bookmark.read(&store)).transpose()?.flatten().or(args.after);
    let filter = Filter {
        conversation: conversation.map(|name| store.find_conversation(&name)).transpose()?.flatten(),
        since,
        server,
        tool,
        user: args.user.clone(),
        verdict: args.verdict,
        rule: args.rule.clone(),
        ..Filter::default()
    };
    let mut cursor = resumed.unwrap_or(0);
    let usual_limit = (args.format == Format::Text && resumed.is_none()).then_some(TEXT_LIMIT);
    // The last N are found from the end, so that a long log costs no more than a short one.
    if let Some(mut left) = args.limit.or(usual_limit) {
        let (after, mut oldest) = (cursor, store.last_id()? + 1);
        store.walk(&Filter { after, before: Some(oldest), newest_first: true, ..filter.clone() }, |entry| {
            if left > 0 && args.shows(&entry.event.body) {
                (left, oldest) = (left - 1, entry.id);
            }
            if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        cursor = after.max(oldest - 1);
    }
    loop {
        let (from, mut page) = (cursor, Vec::new());
        store.tail(&mut cursor, &filter, |entry| {
            page.push(entry);
            if page.len() < PAGE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        for entry in page.iter().filter(|entry| args.shows(&entry.event.body)) {
            match args.format {
                Format::Json => output::json(&Record::of(entry)),
                Format::Text => say!("{}", line(entry)),
            }
        }
        // Only what has been printed is passed, so a kill repeats events and never loses one.
        bookmark.iter().filter(|_| cursor != from).try_for_each(|bookmark| bookmark.write(cursor))?;
        if page.len() < PAGE {
            if !args.follow {
                return Ok(ExitCode::SUCCESS);
            }
            std::thread::sleep(FOLLOW_POLL);
        }
    }
}

impl Args {
    fn shows(&self, body: &Body) -> bool {
        let is_routine = matches!(body, Body::Result(_) | Body::Announced { .. }) && body.findings().is_empty();
        !(is_routine && self.format == Format::Text)
    }
}
