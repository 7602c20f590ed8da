//! Lays a release out so that a process which has just started holds little of the program in memory.

use std::env;
use std::process::Command;

/// The first glibc that loads packed relocations.
const PACKS_FROM: [u32; 2] = [2, 36];

fn main() {
    println!("cargo::rerun-if-changed=link-order.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    // Another linker may not know these options, and another machine's glibc cannot be asked.
    let has_own_linker = ["RUSTC_LINKER", "MOLD_PATH"].iter().any(|name| env::var_os(name).is_some())
        || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    let is_native = variable("TARGET") == variable("HOST") && variable("TARGET").ends_with("linux-gnu");
    if variable("PROFILE") != "release" || has_own_linker || !is_native {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/link-order.ld", variable("CARGO_MANIFEST_DIR"));
    if glibc().is_some_and(|version| version.as_slice() >= &PACKS_FROM) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<Vec<u32>> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    answer.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok()).collect()
}
