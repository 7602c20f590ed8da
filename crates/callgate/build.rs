//! Lays a release out so that a process which has just started holds little of the program in memory.

use std::env;
use std::process::Command;

/// The first glibc that loads packed relocations.
const PACKS_FROM: [u32; 2] = [2, 36];

fn main() {
    println!("cargo::rerun-if-changed=link-order.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    // Another linker may not know these options, and another machine's glibc cannot be asked.
    let has_own_linker = env::var_os("RUSTC_LINKER").is_some()
        || variable("CARGO_ENCODED_RUSTFLAGS").contains("link")
        || ["gold", "mold"].iter().any(|name| answer("ld", "--version").contains(name));
    let is_native = variable("TARGET") == variable("HOST") && variable("TARGET").ends_with("linux-gnu");
    if variable("PROFILE") != "release" || has_own_linker || !is_native {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/link-order.ld", variable("CARGO_MANIFEST_DIR"));
    let glibc = answer("getconf", "GNU_LIBC_VERSION");
    let version: Vec<u32> = glibc.trim().split([' ', '.']).filter_map(|number| number.parse().ok()).collect();
    if version.as_slice() >= &PACKS_FROM {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// Empty if the program is missing.
fn answer(program: &str, question: &str) -> String {
    let output = Command::new(program).arg(question).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
