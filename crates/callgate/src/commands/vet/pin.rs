//! `callgate pin`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use callgate_engine::text::visible;
use callgate_gate::{Change, Gate, Review};
use serde_json::{Value, json};

use crate::context;
use crate::output::{self, Format, say};
use crate::person::Person;

#[derive(clap::Args)]
pub struct Args {
    /// The server's name [default: every server]
    server: Option<String>,
    /// Take what waits off the list without accepting it
    #[arg(long, conflicts_with = "format")]
    dismiss: bool,
    /// With `json`, only list
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let gate = context::records()?;
    let mut reviews = gate.reviews()?;
    if let Some(name) = &args.server {
        reviews.retain(|review| review.server == *name);
        let is_known = || gate.with_log(|store| Ok(store.pins(None)?.iter().any(|pin| pin.server == *name)));
        ensure!(!reviews.is_empty() || is_known()?, "no server `{name}` has been seen; `callgate tools` lists them");
    }
    if args.format == Format::Json {
        output::json(&reviews.iter().map(describe).collect::<Vec<_>>());
        return Ok(output::status(reviews.is_empty()));
    }
    if reviews.is_empty() {
        say!("Nothing is waiting.");
    } else if args.dismiss {
        reviews.iter().try_for_each(|review| gate.dismiss(review))?;
        say!("Dismissed. Whatever a server still offers stays withheld, and is listed here again when it restarts.");
    } else {
        return confirm(&gate, &reviews);
    }
    Ok(ExitCode::SUCCESS)
}

fn confirm(gate: &Gate, reviews: &[Review]) -> Result<ExitCode> {
    let show = |review: &Review| say!("{}\n  {}\n", visible(&review.identity), review.lines().join("\n  "));
    let person = Person::find(gate).inspect_err(|_| reviews.iter().for_each(show))?;
    let mut is_all_accepted = true;
    for review in reviews {
        show(review);
        let warning = if review.suspects() > 0 { "The lines marked ! look like an attack. " } else { "" };
        if person.confirms(&format!("{warning}Accept all of this for `{}`?", review.server))? {
            gate.accept(review, &person.name())?;
            say!("Accepted.\n");
        } else {
            is_all_accepted = false;
            say!("It stays withheld.\n");
        }
    }
    Ok(output::status(is_all_accepted))
}

fn describe(review: &Review) -> Value {
    let change = |change @ Change { pin, before }: &Change| {
        json!({"item": pin.item, "seen": output::iso_time(pin.seen), "before": before, "after": pin.content,
               "difference": change.difference(), "findings": pin.findings})
    };
    let changes: Vec<_> = review.changes.iter().map(change).collect();
    json!({"server": review.server, "identity": review.identity, "changes": changes})
}
