//! Accepts connections, with or without TLS, until the process is told to stop.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use callgate_policy::settings::serve::Tls;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::Site;
use super::socket::Impatient;
use crate::Routes;
use crate::gateway::{Gateway, seconds};

const BACKLOG: u32 = 4096;
/// Bounds a request's head, and how much of a reply is queued for a client that does not read.
const BUFFER_BYTES: usize = 128 << 10;
/// The wait after a failed `accept`, which usually means that no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// The last replies get this long to reach their clients.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    origin: String,
    stop: Stop,
}

impl Listener {
    pub(crate) fn bind(address: SocketAddr, tls: Option<&Tls>) -> Result<Self, String> {
        let tls = tls.map(acceptor).transpose()?;
        allow_many_files();
        let bind = || -> io::Result<_> {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // On Windows this would let another program take the port over.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            Ok((socket.local_addr()?, socket.listen(BACKLOG)?, Stop::new()?))
        };
        let (address, socket, stop) = bind().map_err(|cause| format!("cannot listen on {address}: {cause}"))?;
        let origin = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        Ok(Self { socket, tls, origin, stop })
    }

    pub(crate) fn origin(&self) -> &str {
        &self.origin
    }

    pub(crate) async fn serve(self, gateway: Arc<Gateway>, routes: Routes) {
        let Self { socket, tls, mut stop, .. } = self;
        let (site, connections) = (Arc::new(Site::new(gateway.clone(), routes)), GracefulShutdown::new());
        let drained = async {
            stop.wait().await;
            gateway.gate.notify("stopping once the open calls have finished");
            tokio::select! { () = gateway.drain() => {}, () = stop.wait() => {} }
        };
        tokio::select! { () = drained => {}, () = accept(socket, tls, site, &connections) => {} }
        let _ = tokio::join!(gateway.close(), timeout(FLUSH_PATIENCE, connections.shutdown()));
    }
}

async fn accept(socket: TcpListener, tls: Option<TlsAcceptor>, site: Arc<Site>, connections: &GracefulShutdown) {
    let room = Arc::new(Semaphore::new(site.gateway.gate.policy().settings.serve.max_connections as usize));
    while let Ok(place) = room.clone().acquire_owned().await {
        let Ok((stream, _)) = socket.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let patience = seconds(&site.gateway.gate, |serve| serve.client_seconds);
        let (stream, site, watcher) = (Impatient::new(stream, patience), site.clone(), connections.watcher());
        let Some(tls) = tls.clone() else {
            tokio::spawn(async move { (converse(stream, &site, patience, watcher).await, drop(place)) });
            continue;
        };
        tokio::spawn(async move {
            if let Ok(Ok(stream)) = timeout(patience, tls.accept(stream)).await {
                converse(stream, &site, patience, watcher).await;
            }
            drop(place);
        });
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    site: &Arc<Site>,
    patience: Duration,
    watcher: Watcher,
) {
    let site = site.clone();
    let service = service_fn(move |request: Request<Incoming>| {
        let site = site.clone();
        async move { Ok::<_, Infallible>(site.respond(request.map(Body::new)).await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(BUFFER_BYTES);
    // However it ends, only this client is concerned.
    let _ = watcher.watch(builder.serve_connection(TokioIo::new(stream), service)).await;
}

fn acceptor(Tls { certificate, key }: &Tls) -> Result<TlsAcceptor, String> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|cause| format!("cannot read the certificate {certificate}: {cause}"))?;
    // The parser's error could quote a line of the key.
    let secret = std::fs::read(key).map_err(|cause| format!("cannot read the key {key}: {cause}"))?;
    let secret = PrivateKeyDer::from_pem_slice(&secret)
        .map_err(|_| format!("{key} holds no unencrypted private key in PEM format"))?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|cause| format!("cannot use the certificate {certificate} with the key {key}: {cause}"))?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// The usual soft limit of 1,024 files is a few hundred sessions.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.unwrap_or(u64::MAX).min(1 << 16);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: current.map(|current| current.max(wanted)), maximum });
    }
}

#[cfg(unix)]
struct Stop([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Stop {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn wait(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}

#[cfg(windows)]
struct Stop(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Stop {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn wait(&mut self) {
        self.0.recv().await;
    }
}
