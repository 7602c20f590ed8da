//! libFuzzer's entry point. `scripts/fuzz` builds and runs it.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use callgate_fuzz::{TARGETS, Target};

/// The one that `$TARGET` names. Its seeds are written to the folder `corpus`.
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name).expect("TARGET names no target");
    for (number, seed) in target.seeds().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).expect("cannot write a seed");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |input: &[u8]| TARGET.run(input));
