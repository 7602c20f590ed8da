//! What must hold of each parser and state machine, whatever the input.
//!
//! `scripts/fuzz` searches for counterexamples with libFuzzer. The test here tries seeded mutations of the seeds, which
//! include each input that once failed.
#![cfg(any(test, feature = "libfuzzer"))]
#![allow(clippy::unwrap_used, reason = "a failure is reported by panicking")]

mod arguments;
#[cfg(target_os = "linux")]
mod broker;
mod content;
mod conversation;
mod gateway;
mod hosts;
mod http;
mod issuer;
mod json;
mod pages;
mod policy;
mod relay;
mod remote;
mod settings;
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
    Target { name: "serve", checks: &[gateway::GATEWAY, pages::SIGN_IN] },
    Target { name: "remote", checks: &[remote::SESSIONS, remote::OPTIONS, issuer::TOKENS] },
    Target {
        name: "machine",
        checks: &[
            settings::POSTGRES,
            settings::TRACES,
            settings::CLAIMS,
            policy::TRANSCRIPT,
            hosts::INSTALLING,
            conversation::HISTORY,
            pages::CONSOLE,
            #[cfg(target_os = "linux")]
            broker::CALLS,
            #[cfg(target_os = "linux")]
            broker::ADDRESSES,
            #[cfg(target_os = "linux")]
            broker::PATHS,
        ],
    },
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
    use std::panic;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[test]
    fn seeds_and_their_mutations_pass() {
        // As under libFuzzer, a panic counts also if a task or a relay contains it.
        static PANICS: AtomicUsize = AtomicUsize::new(0);
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICS.fetch_add(1, Ordering::Relaxed);
            report(panic);
        }));
        let (mut rng, mut failures) = (fastrand::Rng::with_seed(11), Vec::new());
        for target in super::TARGETS {
            let seeds = Vec::from_iter(target.seeds());
            let mutations = (0..100).map(|_| {
                let [seed, other] = [(); 2].map(|()| &seeds[rng.usize(..seeds.len())]);
                let (at, from) = (rng.usize(..seed.len()), rng.usize(..other.len()));
                let piece = &other[from..other.len().min(from + rng.usize(..12))];
                [&seed[..at], piece, &seed[seed.len().min(at + rng.usize(..4))..]].concat()
            });
            let fails = |input: &Vec<u8>| {
                let _ = panic::catch_unwind(|| target.run(input));
                PANICS.swap(0, Ordering::Relaxed) > 0
            };
            let failed = seeds.iter().cloned().chain(mutations).filter(fails).take(5);
            failures.extend(failed.map(|input| format!("{}: {}", target.name, input.escape_ascii())));
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }
}
