//! `callgate report`

use std::process::ExitCode;

use anyhow::Result;
use callgate_monitor::report::{Period, Report};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::context;
use crate::output::{self, say};

#[derive(clap::Args)]
pub struct Args {
    /// The period
    #[arg(value_enum, default_value_t)]
    length: Length,
    /// The period's last day in your time zone, such as 2027-03-31 [default: the 24 hours or 7 days up to now]
    #[arg(long)]
    date: Option<Date>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Length {
    #[default]
    Day = 1,
    Week = 7,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Format {
    #[default]
    Text,
    Html,
    Csv,
    Json,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (gate, days, zone) = (context::records()?, args.length as i64, TimeZone::system());
    let period = match args.date {
        Some(date) => Period::ending_on(date, days, zone)?,
        None => Period::ending_at(gate.now(), days, zone),
    };
    let report = Report::of(&gate.open_log()?, &period).map_err(callgate_gate::GateError::Log)?;
    match args.format {
        Format::Text => say!("{}", report.text()),
        Format::Html => say!("{}", report.html()?),
        Format::Csv => say!("{}", report.csv()?.trim_end()),
        Format::Json => output::json(&report),
    }
    Ok(ExitCode::SUCCESS)
}
