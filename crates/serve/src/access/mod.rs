//! Who is calling, and who may approve.
//!
//! A credential is an API key or an issuer's token. What either stands for is worked out once, so a request costs one
//! hash and one lookup. Nothing here is state of one replica: questions, sign-ins and the stop switch are in the log.

pub(crate) mod credential;
mod denied;
mod endpoints;
mod identity;
mod issuer;
mod realm;
mod session;
mod sign_in;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use axum::Router;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use callgate_engine::Timestamp;
use callgate_gate::Gate;
use callgate_upstream::Http;
use parking_lot::RwLock;
use tokio::sync::Semaphore;

pub use credential::new_key;
use denied::Denied;
pub use endpoints::Notice;
pub use identity::Identity;
use realm::Realm;

/// A key that was taken out of the policy works for at most this many milliseconds more.
const POLICY_STALE_AFTER: u64 = 100;
/// Anyone can begin a sign-in, and each takes a thread that calls need too. So many go to the issuer at a time.
const ISSUER_ERRANDS: usize = 4;

/// Authenticates callers and approvers.
pub struct Access {
    gate: Arc<Gate>,
    local_url: String,
    pub(crate) http: Arc<Http>,
    issuer_turns: Arc<Semaphore>,
    realm: RwLock<Arc<Realm>>,
    policy_checked_at: AtomicI64,
    /// It is never cleared: an edit that removes the last key must not open the gateway.
    is_required: AtomicBool,
}

impl Access {
    /// `local_url` is the listener's own origin, which stands in for `auth.url`. Call it inside the runtime.
    pub fn new(gate: Arc<Gate>, local_url: &str) -> Arc<Self> {
        let http = Arc::new(Http::new(tokio::runtime::Handle::current()));
        let realm = Realm::new(&gate, &http, local_url, None);
        if realm.url.contains("//0.0.0.0:") || realm.url.contains("//[::]:") {
            gate.notify("set `auth.url` to the address that callers use; links and tokens' audience are made from it");
        }
        Arc::new(Self {
            is_required: realm.settings().is_on().into(),
            realm: RwLock::new(Arc::new(realm)),
            policy_checked_at: gate.now().into(),
            local_url: local_url.into(),
            issuer_turns: Arc::new(Semaphore::new(ISSUER_ERRANDS)),
            gate,
            http,
        })
    }

    /// Whether callers must authenticate. If not, each is the local user.
    pub fn is_required(&self) -> bool {
        self.is_required.load(Ordering::Relaxed)
    }

    /// Who sends a request with these headers; `None` if nobody needs to say. The error is the whole answer.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Option<Arc<Identity>>, Response> {
        let now = self.gate.now();
        let realm = self.realm(now);
        if !self.is_required() {
            return Ok(None);
        }
        let identity = self.identify(&realm, headers, now).await;
        let identity = identity.and_then(|identity| realm.check_scopes(identity)?.acting_for(headers));
        identity.map(Some).map_err(|denied| denied.response(&realm))
    }

    /// Resource metadata, questions, the stop switch and sign-in. Each route authenticates for itself.
    pub fn router(self: &Arc<Self>) -> Router {
        endpoints::routes().merge(sign_in::routes()).with_state(self.clone())
    }

    /// The holder of the credential in `headers`.
    async fn identify(&self, realm: &Realm, headers: &HeaderMap, now: Timestamp) -> Result<Arc<Identity>, Denied> {
        self.holder(realm, credential::in_headers(headers)?, now).await
    }

    async fn holder(&self, realm: &Realm, credential: &str, now: Timestamp) -> Result<Arc<Identity>, Denied> {
        let hash = credential::hash(credential);
        if let Some(identity) = realm.known(&hash, now) {
            return Ok(identity);
        }
        // It may have been added a moment ago.
        self.gate.rulebook_from_files();
        let realm = self.realm(now);
        match realm.known(&hash, now) {
            Some(identity) => Ok(identity),
            None => realm.verify(credential, hash, now).await,
        }
    }

    /// What the policy in force makes of credentials.
    fn realm(&self, now: Timestamp) -> Arc<Realm> {
        if now.abs_diff(self.policy_checked_at.load(Ordering::Relaxed)) > POLICY_STALE_AFTER {
            self.policy_checked_at.store(now, Ordering::Relaxed);
            self.gate.rulebook_from_files();
        }
        let is_current = |realm: &Realm| Arc::ptr_eq(&realm.policy, &self.gate.policy());
        let realm = self.realm.read().clone();
        if is_current(&realm) {
            return realm;
        }
        let mut realm = self.realm.write();
        if !is_current(&realm) {
            *realm = Arc::new(Realm::new(&self.gate, &self.http, &self.local_url, Some(&realm)));
            self.is_required.fetch_or(realm.settings().is_on(), Ordering::Relaxed);
        }
        realm.clone()
    }

    /// Runs what may wait for the log.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Denied> + Send + 'static,
    ) -> Result<T, Denied> {
        let access = self.clone();
        tokio::task::spawn_blocking(move || work(&access)).await?
    }

    /// As [`blocking`](Self::blocking), for what waits for the issuer. The turn outlasts a visitor who hangs up.
    async fn at_issuer<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Denied> + Send + 'static,
    ) -> Result<T, Denied> {
        let turn = self.issuer_turns.clone().acquire_owned().await;
        self.blocking(move |access| (work(access), drop(turn)).0).await
    }

    fn respond(&self, outcome: Result<impl IntoResponse, Denied>) -> Response {
        outcome.map_or_else(|denied| denied.response(&self.realm(self.gate.now())), IntoResponse::into_response)
    }
}
