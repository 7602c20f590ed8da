//! `callgate serve`

use std::ffi::OsString;
use std::net::{SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use callgate_monitor::{METRICS_TYPE, Monitor};
use callgate_policy::settings::serve::Tls;
use callgate_proxy::ServerCommand;
use callgate_serve::{Options, Routes, Target};

use crate::context::{self, PolicyArgs};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The address and port. Any address but a loopback one needs `auth` in the policy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8808", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    policy: PolicyArgs,
    /// A PostgreSQL URL, for replicas that share their state [default: CALLGATE_STORE, else SQLite]
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// The certificate chain to serve TLS with, in PEM format
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<String>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<String>,
    /// The upstream's name in policies and the log [default: its package, program or host]
    #[arg(long, requires = "upstream")]
    name: Option<String>,
    /// The one upstream's URL, in place of the policy's `serve.upstreams`
    #[arg(long, value_name = "UPSTREAM", group = "upstream")]
    url: Option<String>,
    /// A header for the upstream, such as 'Authorization: Bearer ${TOKEN}'
    #[arg(long = "header", value_name = "NAME: VALUE", requires = "url", conflicts_with = "command")]
    headers: Vec<String>,
    /// Allow plain HTTP to an upstream on another machine
    #[arg(long, requires = "url", conflicts_with = "command")]
    allow_http: bool,
    /// Run the command once for all callers. Only for a server that remembers nothing between calls
    #[arg(long, requires = "command", conflicts_with = "url")]
    shared: bool,
    /// The one upstream's command
    #[arg(group = "upstream", trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let mut options = args.policy.options()?;
    if let Some(url) = args.store.take() {
        options.home = options.home.with_store(url);
    }
    let gate = Arc::new(context::open(options)?);
    let tls = args.tls_certificate.take().zip(args.tls_key.take()).map(|(certificate, key)| Tls { certificate, key });
    let bound = callgate_serve::bind(gate.clone(), Options { listen: args.listen, tls, target: args.target() })?;
    let monitor = Monitor::start_tracing(&gate, true);
    monitor.serve_at(bound.origin());
    let routes = Routes { open: super::console::under_serve(&gate, &bound)?, ..routes(monitor.clone()) };
    output::warn(&format!("listening on {}/mcp", bound.origin()));
    bound.run(routes);
    monitor.finish();
    Ok(ExitCode::SUCCESS)
}

fn routes(monitor: Arc<Monitor>) -> Routes {
    Routes::default().with_page("/metrics", METRICS_TYPE, move || monitor.metrics())
}

impl Args {
    fn target(self) -> Option<Target> {
        let Self { name, url, headers, allow_http, shared, command, .. } = self;
        if let Some(url) = url {
            let options = callgate_upstream::Options { url, name, headers, allow_http, opens_browser: false };
            return Some(Target::Remote(options));
        }
        let mut words = command.into_iter();
        let command = ServerCommand { name, program: words.next()?, arguments: words.collect() };
        Some(Target::Local { command, variables: Vec::new(), is_shared: shared })
    }
}

/// A port alone is one of this machine. Of a name's addresses, clients reach the IPv4 one most surely.
fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse() {
        return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    let found = text.to_socket_addrs().map_err(|cause| format!("{cause}; write it like 127.0.0.1:8808"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "that name has no address".into())
}
