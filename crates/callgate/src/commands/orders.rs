//! `callgate pause`, `release`, `end` and `forget`

use std::process::ExitCode;

use anyhow::Result;
use callgate_engine::Timestamp;
use callgate_engine::event::Order;
use callgate_engine::text::visible;
use callgate_gate::{Gate, GateError};
use callgate_sandbox::host::user_name;

use crate::context;
use crate::output::{self, Format, say};
use crate::person::Person;

const LONGEST_PAUSE: Timestamp = 24 * 60 * 60 * 1000;

#[derive(clap::Args)]
pub struct PauseArgs {
    /// How long, up to a day
    #[arg(default_value = "15m", value_parser = output::duration)]
    duration: Timestamp,
    /// End the pause now
    #[arg(long)]
    resume: bool,
}

#[derive(clap::Args)]
pub struct ConversationArgs {
    /// The conversation's name, or the id of one of its events
    pub id: String,
}

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// The destination to ask about again [default: list them]
    destination: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn pause(args: PauseArgs) -> Result<ExitCode> {
    let gate = context::records()?;
    if args.resume {
        gate.order(Order::Pause { until: gate.now() }, &user_name())?;
        say!("The guard is on.");
        return Ok(ExitCode::SUCCESS);
    }
    anyhow::ensure!(
        args.duration <= LONGEST_PAUSE,
        "a pause lasts a day at most; for longer, use the `shadow` profile"
    );
    let until = gate.now() + args.duration;
    let question =
        format!("Let every call run until {}? Calls are still recorded and secrets masked.", output::local_time(until));
    confirmed(&gate, &question, "Paused. `callgate pause --resume` ends it early.", |by| {
        gate.order(Order::Pause { until }, by)
    })
}

pub fn release(args: ConversationArgs) -> Result<ExitCode> {
    let gate = context::records()?;
    let name = conversation(&gate, &args.id)?;
    let cause = gate.with_state(&name, |state| state.breaker.quarantine.clone())?;
    let cause = cause.ok_or_else(|| GateError::Inapplicable(format!("`{name}` is not in quarantine")))?;
    confirmed(&gate, &format!("`{name}` was stopped: {cause} Let it go on?"), "Released.", |by| gate.release(&name, by))
}

pub fn end(args: ConversationArgs) -> Result<ExitCode> {
    let gate = context::records()?;
    let name = conversation(&gate, &args.id)?;
    let question = format!(
        "End `{name}`? Do this only once the agent's context is cleared: what it has read will no longer count."
    );
    confirmed(&gate, &question, "Ended.", |by| gate.end(&name, by))
}

pub fn forget(args: ForgetArgs) -> Result<ExitCode> {
    let gate = context::records()?;
    let mut remembered = gate.standing()?.remembered;
    if let Some(destination) = &args.destination {
        remembered.retain(|entry| entry.destination.eq_ignore_ascii_case(destination));
        if remembered.is_empty() {
            return Err(GateError::Inapplicable(format!("`{destination}` is not remembered")).into());
        }
        remembered.iter().try_for_each(|entry| gate.order(Order::Forget(entry.clone()), &user_name()))?;
    }
    let verb = if args.destination.is_some() { "Forgot" } else { "Remembered:" };
    match args.format {
        Format::Json => output::json(&remembered),
        Format::Text if remembered.is_empty() => say!("No destination is remembered."),
        Format::Text => {
            for entry in &remembered {
                say!("{verb} {}", visible(&format!("{} for {} on {}", entry.destination, entry.tool, entry.server)));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The name of the conversation that `id` names, or that the event with that id belongs to.
pub fn conversation(gate: &Gate, id: &str) -> Result<String> {
    let name = gate.with_log(|store| match (store.find_conversation(id)?, id.parse()) {
        (None, Ok(event)) => Ok(store.entry(event)?.map(|entry| entry.conversation_name)),
        (found, _) => Ok(found.map(|_| id.into())),
    })?;
    Ok(name.ok_or_else(|| GateError::Inapplicable(format!("`{id}` is neither a conversation nor an event")))?)
}

/// Gives an order if a person confirms it.
pub fn confirmed(
    gate: &Gate,
    question: &str,
    done: &str,
    order: impl FnOnce(&str) -> callgate_gate::Result<()>,
) -> Result<ExitCode> {
    let person = Person::find(gate)?;
    let is_confirmed = person.confirms(question)?;
    if is_confirmed {
        order(&person.name())?;
    }
    say!("{}", if is_confirmed { done } else { "Nothing was changed." });
    Ok(output::status(is_confirmed))
}
