//! A connection to PostgreSQL that can be used from any thread, never waits long, and comes back by itself.

use std::cell::{Cell as Slot, RefCell};
use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, LazyLock, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{future, io};

use tokio::runtime::{self, Handle};
use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

use super::address::Address;
use crate::database::{Cell, Row};
use crate::{Result, StoreError};

/// A call waits this long for the database.
const PATIENCE: Duration = Duration::from_secs(5);
const LONG_PATIENCE: Duration = Duration::from_secs(600);
/// After a failure to connect, calls are refused at once for this long, so that they do not queue up.
const REST: Duration = Duration::from_millis(500);

/// A replica that hangs must not keep its locks. Plans made for an empty table must suit a full one.
const SESSION: &str = "SET search_path = callgate; SET default_transaction_isolation = 'read committed';
                       SET idle_in_transaction_session_timeout = '30s'; SET enable_seqscan = off; SET jit = off";

/// Drives all connections. The caller may be inside another runtime, or in none.
static NETWORK: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().name("postgres".into()).spawn(move || runtime.block_on(future::pending::<()>()))?;
    Ok(handle)
});

pub(super) struct Link {
    address: Address,
    session: RefCell<Option<Session>>,
    /// A transaction that has lost its session must fail, and not go on in a new one.
    in_transaction: Slot<bool>,
    patience: Slot<Duration>,
}

struct Session {
    client: Client,
    task: AbortHandle,
    statements: HashMap<String, Statement>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Link {
    pub(super) fn new(address: Address) -> Self {
        Self { address, session: RefCell::default(), in_transaction: Slot::new(false), patience: Slot::new(PATIENCE) }
    }

    pub(super) fn patience(&self) -> Duration {
        self.patience.get()
    }

    pub(super) fn be_patient(&self) {
        self.patience.set(LONG_PATIENCE);
    }

    pub(super) fn query(&self, sql: &str, params: &[Cell<'_>]) -> Result<Vec<tokio_postgres::Row>> {
        self.run(async |session| {
            let statement = session.prepare(sql, params).await?;
            session.client.query(&statement, &values(params)).await
        })
    }

    pub(super) fn execute(&self, sql: &str, params: &[Cell<'_>]) -> Result<u64> {
        self.run(async |session| {
            let statement = session.prepare(sql, params).await?;
            session.client.execute(&statement, &values(params)).await
        })
    }

    pub(super) fn run_script(&self, script: &str) -> Result<()> {
        self.run(async |session| session.client.batch_execute(script).await)
    }

    pub(super) fn begin(&self, statement: &str) -> Result<()> {
        self.run_script(statement).map(|()| self.in_transaction.set(true))
    }

    pub(super) fn end(&self, statement: &str) -> Result<()> {
        let outcome = if self.in_transaction.get() { self.run_script(statement) } else { Ok(()) };
        self.in_transaction.set(false);
        outcome
    }

    /// Any failure ends the session, which rolls back and also leaves a server that has become a read-only standby.
    fn run<T>(
        &self,
        work: impl AsyncFnOnce(&mut Session) -> std::result::Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let mut session = match self.session.take().filter(|session| !session.client.is_closed()) {
            Some(session) => session,
            None if self.in_transaction.get() => return Err(StoreError::Server("the connection was lost".into())),
            None => self.reconnect()?,
        };
        let outcome = wait(work(&mut session), self.patience()).ok_or_else(silent)?.map_err(failure)?;
        self.session.replace(Some(session));
        Ok(outcome)
    }

    fn reconnect(&self) -> Result<Session> {
        static FAILURES: LazyLock<parking_lot::Mutex<HashMap<String, (Instant, String)>>> =
            LazyLock::new(Default::default);
        if let Some((_, cause)) = FAILURES.lock().get(&self.address.url).filter(|(at, _)| at.elapsed() < REST) {
            return Err(StoreError::Server(cause.clone()));
        }
        self.connect().inspect_err(|error| {
            if let StoreError::Server(cause) = error {
                FAILURES.lock().insert(self.address.url.clone(), (Instant::now(), cause.clone()));
            }
        })
    }

    fn connect(&self) -> Result<Session> {
        let network = NETWORK.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        let (Address { config, tls, .. }, (connected, outcome)) = (self.address.clone(), mpsc::channel());
        let task = network.spawn(async move {
            let attempt = match tls {
                Some(tls) => config.connect(tls).await.map(|(client, connection)| (client, tokio::spawn(connection))),
                None => {
                    let attempt = config.connect(tokio_postgres::NoTls).await;
                    attempt.map(|(client, connection)| (client, tokio::spawn(connection)))
                }
            };
            let session = |(client, task): (_, tokio::task::JoinHandle<_>)| Session {
                client,
                task: task.abort_handle(),
                statements: HashMap::new(),
            };
            let _ = connected.send(attempt.map(session));
        });
        let outcome = outcome.recv_timeout(PATIENCE);
        task.abort();
        let session = outcome.map_err(|_| silent())?.map_err(|error| self.address.explain(failure(error)))?;
        wait(session.client.batch_execute(SESSION), PATIENCE).ok_or_else(silent)?.map_err(failure)?;
        Ok(session)
    }
}

impl Session {
    async fn prepare(
        &mut self,
        sql: &str,
        params: &[Cell<'_>],
    ) -> std::result::Result<Statement, tokio_postgres::Error> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let types: Vec<_> = params.iter().map(|cell| typed(cell).0).collect();
        let statement = self.client.prepare_typed(&sql.replace('?', "$"), &types).await?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

fn typed<'c>(cell: &'c Cell<'_>) -> (Type, &'c (dyn ToSql + Sync)) {
    match cell {
        Cell::Null => (Type::TEXT, &None::<&str>),
        Cell::Flag(flag) => (Type::BOOL, flag),
        Cell::Integer(number) => (Type::INT8, number),
        Cell::Real(number) => (Type::FLOAT8, number),
        Cell::Text(text) => (Type::TEXT, text),
        Cell::Bytes(bytes) => (Type::BYTEA, bytes),
    }
}

fn values<'c>(params: &'c [Cell<'_>]) -> Vec<&'c (dyn ToSql + Sync)> {
    params.iter().map(|cell| typed(cell).1).collect()
}

impl Row for tokio_postgres::Row {
    fn cell(&self, column: usize) -> Result<Cell<'_>> {
        let cell = match *self.columns().get(column).ok_or(StoreError::Damaged)?.type_() {
            Type::BOOL => self.try_get::<_, Option<_>>(column).map(|flag| flag.map(Cell::Flag)),
            Type::INT8 => self.try_get::<_, Option<_>>(column).map(|number| number.map(Cell::Integer)),
            Type::FLOAT8 => self.try_get::<_, Option<_>>(column).map(|number| number.map(Cell::Real)),
            Type::BYTEA => self.try_get::<_, Option<_>>(column).map(|bytes| bytes.map(Cell::Bytes)),
            _ => self.try_get::<_, Option<_>>(column).map(|text| text.map(Cell::Text)),
        };
        Ok(cell.map_err(failure)?.unwrap_or(Cell::Null))
    }
}

/// A database's details can quote a row, so only its message is passed on.
pub(super) fn failure(error: tokio_postgres::Error) -> StoreError {
    StoreError::Server(
        error.as_db_error().map_or_else(|| super::url::explained(&error), |error| error.message().into()),
    )
}

fn silent() -> StoreError {
    StoreError::Server("it does not answer".into())
}

/// Blocks on a future that needs no runtime of its own. `None` if it takes longer than `patience`.
fn wait<T>(work: impl Future<Output = T>, patience: Duration) -> Option<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let (waker, deadline) = (Waker::from(Arc::new(Unpark(thread::current()))), Instant::now() + patience);
    let mut work = pin!(work);
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => return Some(outcome),
            Poll::Pending => thread::park_timeout(deadline.checked_duration_since(Instant::now())?),
        }
    }
}
