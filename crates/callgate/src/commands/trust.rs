//! `callgate trust`

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use callgate_engine::Timestamp;
use callgate_engine::event::{CallRecord, Order};
use callgate_engine::text::{excerpt, visible};
use callgate_engine::trust::{self, Dimension, Subject};
use callgate_gate::{Gate, GateError};
use callgate_models::embed::{self, Encoder, Hub};
use callgate_sandbox::host::user_name;
use serde_json::json;

use super::orders::confirmed;
use crate::context::{self, PolicyArgs, ReportArgs};
use crate::output::{self, Format, say};

const LONGEST_EMERGENCY: Timestamp = 24 * 60 * 60 * 1000;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show how far servers and callers are trusted
    Show(ReportArgs),
    /// Show the weights and the ladder, and each change that people's answers made
    Weights(ReportArgs),
    /// Take back a change of the weights
    Undo {
        /// The call that caused the change
        #[arg(required_unless_present = "all")]
        call: Option<i64>,
        /// Take back every change
        #[arg(long, conflicts_with = "call")]
        all: bool,
    },
    /// Wipe the track record of a server or a caller
    Restore {
        /// The server's name, as `trust show` lists it
        name: String,
        /// The name is a caller's
        #[arg(long)]
        caller: bool,
        /// Also forget how the server's tools are usually called
        #[arg(long, conflicts_with = "caller")]
        relearn: bool,
    },
    /// Keep the score from holding calls, for a set time. Rules still apply
    Emergency {
        /// How long, up to a day
        #[arg(default_value = "1h", value_parser = output::duration)]
        duration: Timestamp,
        /// Why, for the log
        #[arg(long, required_unless_present = "end")]
        reason: Option<String>,
        /// End it now
        #[arg(long, conflicts_with = "reason")]
        end: bool,
    },
    /// Download the embedding model that the policy names
    Fetch(PolicyArgs),
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Show(report) => show(&report.policy.open()?, report.format)?,
        Command::Weights(report) => weights(&report.policy.open()?, report.format)?,
        Command::Fetch(policy) => fetch(&policy.open()?)?,
        Command::Undo { call, .. } => return undo(&context::records()?, call),
        Command::Emergency { duration, reason, .. } => return emergency(&context::records()?, duration, reason),
        Command::Restore { name, caller, relearn } => {
            let (gate, subject) = (context::records()?, if caller { Subject::Caller } else { Subject::Server });
            let question = format!("Trust the {subject} `{name}` as if nothing had happened?");
            return confirmed(&gate, &question, "Restored.", |by| gate.restore_trust(subject, &name, relearn, by));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show(gate: &Gate, format: Format) -> Result<()> {
    let (reputations, standing) = (gate.reputations()?, gate.standing()?);
    let (emergency, model) = (standing.trust.emergency(gate.now()), gate.model_folder().filter(|it| it.exists()));
    if format == Format::Json {
        let emergency =
            emergency.map(|it| json!({"until": output::iso_time(it.during.end), "reason": it.reason, "by": it.by}));
        output::json(
            &json!({"reputations": reputations, "emergency": emergency, "model": model.map(|it| it.display().to_string())}),
        );
        return Ok(());
    }
    for it in &reputations {
        let last = it.cause.as_ref().zip(it.at).map(|(cause, at)| format!("{}: {cause}", output::local_time(at)));
        let name = it.name.as_deref().unwrap_or("(erased)");
        say!("{}", visible(format!("{:.2}  {} {name:<24} {}", it.trust, it.kind, last.unwrap_or_default()).trim_end()));
    }
    say!("Whoever has nothing on record starts at {:.2}.", trust::CLEAN);
    if let Some(it) = emergency {
        say!("Emergency mode is on until {}, by {}: {}", output::local_time(it.during.end), it.by, visible(&it.reason));
    }
    match model {
        _ if !gate.policy().settings.trust.enabled => say!("The policy has switched the score off."),
        Some(folder) => say!("Meaning is compared by the model in {}.", folder.display()),
        None => say!("Meaning is compared by shared words. `callgate trust fetch` adds an embedding model."),
    }
    Ok(())
}

fn weights(gate: &Gate, format: Format) -> Result<()> {
    let (policy, orders) = (gate.policy(), gate.standing()?.trust);
    let (written, ladder) = (policy.settings.trust.weights.all(), policy.ladder());
    let named = |weights: [f64; 5]| -> serde_json::Map<_, _> {
        let rounded = weights.map(|weight| json!((weight * 1000.0).round() / 1000.0));
        Dimension::ALL.iter().map(Dimension::to_string).zip(rounded).collect()
    };
    let after = |change: &trust::Change| named(std::array::from_fn(|index| written[index] * change.factors[index]));
    let rungs = ladder.iter().rev().filter(|(_, rung)| *rung > 0.0);
    if format == Format::Json {
        let change = |it: &trust::Change| json!({"call": it.call, "time": output::iso_time(it.at), "by": it.by, "dimensions": it.dimensions, "raised": it.bad, "weights": after(it)});
        output::json(&json!({
            "weights": named(trust::weights(&policy, &orders)),
            "ladder": rungs.map(|(verdict, rung)| (verdict.to_string(), json!(rung))).collect::<serde_json::Map<_, _>>(),
            "changes": orders.changes.iter().map(change).collect::<Vec<_>>(),
        }));
        return Ok(());
    }
    for ((name, weight), written) in named(trust::weights(&policy, &orders)).iter().zip(written) {
        say!("{name:<12} {:<6} (the policy's: {written})", weight.to_string());
    }
    say!("\n{}", rungs.map(|(verdict, rung)| format!("{verdict} below {rung}")).collect::<Vec<_>>().join(", "));
    for change in orders.changes.iter() {
        let (weights, way) = (after(change), if change.bad { "up" } else { "down" });
        let moved = change.dimensions.iter().map(|name| format!("{name} {way} to {}", weights[&name.to_string()]));
        let (time, moved) = (output::local_time(change.at), moved.collect::<Vec<_>>().join(", "));
        say!("{time}  call {}: {moved}, by {}", change.call, visible(&change.by));
    }
    Ok(())
}

fn undo(gate: &Gate, call: Option<i64>) -> Result<ExitCode> {
    if !gate.standing()?.trust.changes.iter().any(|change| call.is_none_or(|call| call == change.call)) {
        return Err(
            GateError::Inapplicable("there is no such change; `callgate trust weights` lists them".into()).into()
        );
    }
    let order = trust::Order::Undo { call };
    confirmed(gate, &format!("Do you want to {order}?"), "Undone.", |by| gate.order(Order::Score(order), by))
}

fn emergency(gate: &Gate, duration: Timestamp, reason: Option<String>) -> Result<ExitCode> {
    let order = |until, reason, by: &str| gate.order(Order::Score(trust::Order::Emergency { until, reason }), by);
    let Some(reason) = reason else {
        order(gate.now(), String::new(), &user_name())?;
        say!("Emergency mode is off.");
        return Ok(ExitCode::SUCCESS);
    };
    ensure!(!reason.trim().is_empty(), "give a reason, for the log");
    ensure!(duration <= LONGEST_EMERGENCY, "emergency mode lasts a day at most; for longer, use `trust.allow`");
    let (until, reason) = (gate.now() + duration, excerpt(&gate.mask(&reason), 300).into_owned());
    let question =
        format!("Let calls with a low trust score run until {}? Rules still apply.", output::local_time(until));
    let done = "Emergency mode is on. `callgate trust emergency --end` ends it early.";
    confirmed(gate, &question, done, |by| order(until, reason, by))
}

fn fetch(gate: &Gate) -> Result<()> {
    let policy = gate.policy();
    let Some((name, folder)) = policy.settings.trust.model().zip(gate.model_folder()) else {
        bail!("the policy's `trust.model` is `none`");
    };
    match Encoder::load(&folder) {
        Ok(_) => {}
        Err(cause) if folder.as_os_str() == name => bail!(cause),
        Err(_) => {
            gate.home().map(|home| home.create()).transpose()?;
            Hub::from_environment()
                .and_then(|hub| embed::fetch(&hub, name, &folder))
                .map_err(|cause| anyhow!(cause))?;
        }
    }
    say!("The model is ready in {}.", folder.display());
    Ok(())
}

/// For `explain`: what the agent said of `call`, and its score with every dimension.
pub fn show_score(call: &CallRecord) {
    call.reasoning.iter().for_each(|reasoning| say!("\nThe agent's reasoning: {}", visible(reasoning)));
    let Some(score) = &call.trust else { return };
    say!("\nTrust score {:.2}", score.score);
    for (dimension, value) in score.dimensions() {
        let value = value.map_or_else(|| "no evidence".into(), |value| format!("{value:.2}"));
        let doubts = score.doubts.iter().filter(|doubt| doubt.dimension == dimension);
        let doubts: String = doubts.map(|doubt| format!("  {}", visible(&doubt.text))).collect();
        say!("  {:<12} {value}{doubts}", dimension.to_string());
    }
}
