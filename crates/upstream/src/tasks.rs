//! Where the network's work runs.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::{io, thread};

use callgate_proxy::stdio::STACK_BYTES;
use tokio::runtime::{Builder, Handle};

/// Starts a runtime that lasts as long as the process. A server's messages are checked on its one thread.
pub fn runtime() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("network".into())
        .stack_size(STACK_BYTES)
        .spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(handle)
}

/// The output of whichever is ready first. If both are, `preferred` wins.
pub(crate) async fn race<T>(preferred: impl Future<Output = T>, other: impl Future<Output = T>) -> T {
    let (mut preferred, mut other) = (pin!(preferred), pin!(other));
    poll_fn(|context| match preferred.as_mut().poll(context) {
        Poll::Pending => other.as_mut().poll(context),
        ready => ready,
    })
    .await
}
