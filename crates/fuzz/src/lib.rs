//! What must hold of each parser and state machine, whatever the input.
//!
//! `scripts/fuzz` searches for counterexamples with libFuzzer. The test here tries seeded mutations of the seeds, which
//! include each input that once failed.
#![allow(clippy::unwrap_used, reason = "a failure is reported by panicking")]

mod arguments;
mod content;
mod conversation;
mod hosts;
mod http;
mod json;
mod policy;
mod relay;
mod support;

/// Checks that share one run of the fuzzer.
pub struct Target {
    pub name: &'static str,
    checks: &'static [Check],
}

struct Check {
    /// Panics if the input shows a fault.
    check: fn(&[u8]),
    seeds: &'static [&'static str],
}

pub const TARGETS: &[Target] = &[
    Target { name: "json", checks: &[json::JSON, json::JUDGE] },
    Target { name: "http", checks: &[http::STREAMS, http::HEADERS, http::MIRRORS, http::EGRESS] },
    Target { name: "shell", checks: &[arguments::SHELL] },
    Target { name: "arguments", checks: &[arguments::SQL, arguments::PLACES] },
    Target { name: "content", checks: &[content::MASKING, content::SHAPING] },
    Target { name: "policy", checks: &[policy::FILE, policy::FRAGMENTS, policy::WRITING] },
    Target { name: "hosts", checks: &[hosts::HOOKS, hosts::CONFIGS, hosts::LAUNCHERS] },
    Target { name: "relay", checks: &[relay::RELAY, relay::BRIDGE] },
    Target { name: "conversation", checks: &[conversation::CONVERSATION, conversation::QUEUE] },
];

impl Target {
    /// The first byte of `input` chooses the check that gets the rest.
    pub fn run(&self, input: &[u8]) {
        if let Some((choice, rest)) = input.split_first() {
            (self.checks[usize::from(*choice) % self.checks.len()].check)(rest);
        }
    }

    pub fn seeds(&self) -> impl Iterator<Item = Vec<u8>> {
        let numbered = (0..).zip(self.checks);
        numbered.flat_map(|(choice, check)| check.seeds.iter().map(move |seed| [&[choice], seed.as_bytes()].concat()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn seeds_and_their_mutations_pass() {
        let mut rng = fastrand::Rng::with_seed(11);
        for target in super::TARGETS {
            let seeds = Vec::from_iter(target.seeds());
            seeds.iter().for_each(|seed| target.run(seed));
            for _ in 0..100 {
                let [seed, other] = [(); 2].map(|()| &seeds[rng.usize(..seeds.len())]);
                let (at, from) = (rng.usize(..seed.len()), rng.usize(..other.len()));
                let piece = &other[from..other.len().min(from + rng.usize(..12))];
                target.run(&[&seed[..at], piece, &seed[seed.len().min(at + rng.usize(..4))..]].concat());
            }
        }
    }
}
