//! Every command here is only text for the analysis. None is ever run.

mod effects;
mod hazards;
mod limits;
mod ordinary;

use super::{Analysis, Surroundings, analyse};

const AROUND: Surroundings<'_> = Surroundings { directory: "/work/app", home: "/home/ada", nesting: 128 };

/// Checks one command a line, in which `⏎` stands for a line break, and reports every one that fails.
fn check_each(commands: &str, holds: impl Fn(&Analysis) -> bool) {
    let commands = commands.lines().map(str::trim).filter(|line| !line.is_empty());
    let analysed = commands.map(|line| (line, analyse(&line.replace('⏎', "\n"), &AROUND)));
    let wrong: Vec<_> = analysed
        .filter(|(_, analysis)| !holds(analysis))
        .map(|(line, analysis)| format!("{line}\n    {analysis:?}\n"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.concat());
}
