//! `callgate login`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use callgate_upstream::{Options, Upstream};

use crate::context::PolicyArgs;
use crate::output::{self, say};

#[derive(clap::Args)]
pub struct Args {
    /// The server's URL, as `wrap --url` gets it
    url: String,
    /// Delete the sign-in, and have its provider revoke it
    #[arg(long, conflicts_with_all = ["scope", "no_browser"])]
    forget: bool,
    /// Ask for this scope too
    #[arg(long)]
    scope: Vec<String>,
    /// Only print the address to visit
    #[arg(long)]
    no_browser: bool,
    /// The server's name in policies [default: its host]
    #[arg(long)]
    name: Option<String>,
    /// Allow plain HTTP to another machine
    #[arg(long)]
    allow_http: bool,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { url, name, allow_http, .. } = args;
    let options = Options { url, name, headers: Vec::new(), allow_http, opens_browser: !args.no_browser };
    let upstream = Upstream::new(Arc::new(args.policy.open()?), options, callgate_upstream::runtime()?)?;
    let name = upstream.name();
    let outcome = if args.forget {
        upstream.forget().map(|revoked| match revoked {
            Some(true) => say!("The sign-in to `{name}` is deleted and revoked."),
            Some(false) => say!("The sign-in to `{name}` is deleted here. Its provider did not revoke it."),
            None => say!("There is no sign-in to `{name}` at this URL."),
        })
    } else {
        let show = |provider: &str, start: &str| say!("To sign in at {provider}, visit:\n  {start}");
        upstream.login(&args.scope, show).map(|()| say!("Signed in to `{name}`."))
    };
    let outcome = outcome.inspect_err(|cause| output::warn(&format!("`{name}`: {cause}")));
    Ok(output::status(outcome.is_ok()))
}
