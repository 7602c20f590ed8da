//! Remote MCP servers: their transports, and signing in to them.
//!
//! An [`Upstream`] is one server, with its connection pool and credentials. A [`Connection`] is one client's session
//! with it, and is the [`Outlet`](callgate_proxy::Outlet) of that client's relay.

mod address;
mod connection;
mod credentials;
#[doc(hidden)]
pub mod fuzzing;
mod http;
mod oauth;
mod tasks;
mod variables;
mod wrap;

use std::sync::{Arc, OnceLock};

use callgate_gate::{Gate, Server};
use callgate_policy::settings::remote::Remote;
use tokio::runtime::Handle;

use address::Address;
pub use address::is_exposed;
use connection::Mirrors;
pub use connection::{Connection, subject_of};
use credentials::Credentials;
pub use http::Http;
pub use oauth::discovery::metadata_places;
pub use tasks::runtime;
pub use variables::expand;
pub use wrap::wrap;

/// How the user names a remote server. The URL and the headers may hold `${VARIABLE}`.
#[derive(Clone, Default)]
pub struct Options {
    pub url: String,
    /// The name that policies and the log use. The default is the URL's host.
    pub name: Option<String>,
    /// Each as `Name: value`.
    pub headers: Vec<String>,
    /// Allows plain HTTP to another machine.
    pub allow_http: bool,
    /// The user sits at this machine, and can be sent to a browser when the server asks for a sign-in.
    pub opens_browser: bool,
}

/// Whom a message is sent for.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct User {
    pub name: String,
    /// The token that the caller showed to Callgate. Only a token exchange sees it, never the server.
    pub token: Option<String>,
}

/// What went wrong, as a phrase that holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self(cause)
    }
}

impl From<&str> for Error {
    fn from(cause: &str) -> Self {
        Self(cause.into())
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One remote server.
pub struct Upstream {
    gate: Arc<Gate>,
    name: String,
    address: Address,
    http: Http,
    credentials: Credentials,
    /// What any connection has learnt from a listing.
    mirrors: parking_lot::RwLock<Mirrors>,
    opens_browser: bool,
    /// Set once a sign-in in the browser has come to nothing, so that the user is not sent there again and again.
    declined: OnceLock<()>,
}

impl Upstream {
    /// Checks `options` against the policy, and sends nothing. `runtime` needs the deep stacks of [`runtime`]'s.
    pub fn new(gate: Arc<Gate>, options: Options, runtime: Handle) -> Result<Arc<Self>> {
        let address = Address::parse(&options.url)?;
        let upstream = Self {
            name: options.name.unwrap_or_else(|| address.name()),
            credentials: Credentials::new(&options.headers, &address)?,
            http: Http::new(runtime),
            mirrors: Default::default(),
            opens_browser: options.opens_browser,
            declined: OnceLock::new(),
            address,
            gate,
        };
        let settings = upstream.settings();
        if upstream.address.is_exposed() && !settings.allow_http.unwrap_or(options.allow_http) {
            return Err(format!(
                "{} is plain HTTP to another machine, which anyone on the way can read and change. Use https, or allow \
                 it with --allow-http or `remote.allow_http`",
                upstream.address
            )
            .into());
        }
        upstream.check_origin(&settings)?;
        Ok(Arc::new(upstream))
    }

    /// The name that policies and the log use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The server as the gate knows it, with no tools yet, and with its address compared to the pinned one.
    pub fn describe(&self) -> Server {
        let source = self.address.source();
        let mut server = self.gate.server(&self.name, &format!("{} from {source}", self.name), &[]);
        server.instance = self.address.url.to_string();
        server.is_remote = !self.settings().local_files.unwrap_or(address::is_loopback(&self.address.url));
        if self.name != self.address.name() {
            // A log that is down refuses every call, with the cause.
            let _ = self.gate.vet_program(&server, &source);
        }
        server
    }

    /// An untrusted project's policy has no say in these.
    fn settings(&self) -> Remote {
        self.gate.policy().for_server(&self.name).remote
    }

    /// Whoever writes a host's config chooses a server's name, so the name alone must not unlock a credential.
    fn check_origin(&self, settings: &Remote) -> Result<()> {
        let (name, own) = (&self.name, self.address.url.origin());
        let shown = own.ascii_serialization();
        match &settings.origin {
            Some(origin) if url::Url::parse(origin).is_ok_and(|origin| origin.origin() == own) => Ok(()),
            Some(_) => Err(format!("the policy's `remote.origin` for `{name}` is not {shown}").into()),
            None if settings.holds_credentials() => Err(format!(
                "the policy gives `{name}` credentials, but does not say where they may go. If {shown} is right, set \
                 `remote.origin` to it"
            )
            .into()),
            None => Ok(()),
        }
    }
}
