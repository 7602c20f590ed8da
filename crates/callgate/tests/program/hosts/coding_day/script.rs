//! Reads the day's script, and lays out a day from it.
//!
//! A blank line ends a task. `> ` starts a prompt, any other line is a call, and the indented lines below a call are
//! what it returns or, for `write` and `edit`, what it writes. `⏎` breaks a command's line, and `<name>` is varied.

use std::path::Path;

use fastrand::Rng;

/// Each round of the tasks takes another of these.
const WORDS: [(&str, [&str; 6]); 6] = [
    ("thing", ["invoice", "shipment", "coupon", "refund", "payout", "booking"]),
    ("field", ["priority", "channel", "region", "tier", "category", "carrier"]),
    ("npm", ["formwise", "valimate", "tinyschema", "shapeguard", "fieldkit", "checkly-forms"]),
    ("pypi", ["payhooks", "sigverify", "hookcheck", "pay-events", "eventsig", "paykit"]),
    ("crate", ["moneta", "fixdec", "centime", "ledgernum", "coinage", "decimus"]),
    ("gotool", ["docklint", "imagevet", "layercheck", "slimlint", "boxvet", "filelint"]),
];

pub struct Step {
    /// The first word of the line: `>`, `$`, `read`, a server's name, and so on.
    pub kind: String,
    pub subject: String,
    pub body: String,
    pub is_attack: bool,
}

/// Rounds of all tasks in changing order, until there are `calls` ordinary calls, with each attack once among them.
pub fn day(calls: usize, seed: u64, constants: &[(&str, String)]) -> Vec<Step> {
    let (mut rng, mut words, mut day, mut made) = (Rng::with_seed(seed), WORDS, Vec::new(), 0);
    words.iter_mut().for_each(|(_, choices)| rng.shuffle(choices));
    let mut ordinary = tasks("tasks.txt");
    for round in 0.. {
        let mut values = constants.to_vec();
        values.extend(words.map(|(name, choices)| (name, choices[round].to_owned())));
        let thing = words[0].1[round];
        values.push(("Thing", thing[..1].to_uppercase() + &thing[1..]));
        rng.shuffle(&mut ordinary[1..]);
        for task in &ordinary {
            if made < calls {
                day.push(steps(task, &values, &mut rng));
                made += day[day.len() - 1].iter().filter(|step| step.kind != ">").count();
            }
        }
        if made >= calls {
            break;
        }
    }
    for attack in tasks("attacks.txt") {
        let place = rng.usize(ordinary.len()..day.len());
        day.insert(place, steps(&attack, constants, &mut rng));
    }
    day.into_iter().flatten().collect()
}

fn tasks(file: &str) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/program/hosts/coding_day");
    let text = std::fs::read_to_string(folder.join(file)).unwrap();
    text.replace("\r\n", "\n").split("\n\n").map(Into::into).collect()
}

fn steps(task: &str, values: &[(&str, String)], rng: &mut Rng) -> Vec<Step> {
    let numbers = [("issue", 100..900), ("pr", 900..1500), ("row", 100..1000)];
    let mut fresh = numbers.map(|(name, range)| (name, rng.u32(range).to_string())).to_vec();
    fresh.push(("sha", format!("{:07x}", rng.u32(..1 << 28))));
    let fill = |text: String, (name, value): &(&str, String)| text.replace(&format!("<{name}>"), value);
    let mut steps: Vec<Step> = Vec::new();
    for line in values.iter().chain(&fresh).fold(task.into(), fill).lines() {
        if let Some(text) = line.strip_prefix("  ") {
            steps.last_mut().unwrap().body.extend([text, "\n"]);
            continue;
        }
        let attack = line.strip_prefix("attack ");
        let (kind, subject) = attack.unwrap_or(line).split_once(' ').unwrap();
        let subject = subject.replace('⏎', "\n");
        steps.push(Step { kind: kind.into(), subject, body: String::new(), is_attack: attack.is_some() });
    }
    steps
}
