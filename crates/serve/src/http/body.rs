//! Receives a request's body, within limits of size and time.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::Bytes;
use callgate_gate::Gate;
use futures_util::{Stream, StreamExt, stream};
use http_body_util::BodyExt;
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::reply::Refusal;
use crate::gateway::{Gateway, seconds};

/// A body may take longer than `client_seconds` only by arriving this fast, in bytes a second.
const SLOWEST_RATE: f64 = 16_384.0;
/// Up to this size a body takes none of the shared room, so that large ones cannot crowd it out.
const SMALL_BODY: usize = 64 << 10;

pub(super) async fn read(gateway: &Gateway, body: Body) -> Result<Vec<u8>, Refusal> {
    let limit = gateway.gate.policy().settings.limits.message_bytes;
    let too_large = || {
        let cause = format!("it is larger than the limit of {limit} bytes (limits.message_bytes)");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, &cause)
    };
    // Closing at once would reset a client that is still sending, before it has read why.
    let (is_too_large, mut seen) = (body.size_hint().lower() > limit as u64, 0);
    if body.size_hint().lower() > (limit as u64).saturating_mul(2) {
        return Err(too_large());
    }
    let (mut bytes, mut room) = (Vec::new(), Vec::<SemaphorePermit<'_>>::new());
    let (mut chunks, mut covered) = (pin!(patiently(body, &gateway.gate)), SMALL_BODY);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "its body did not arrive in time"))?;
        seen += chunk.len();
        if is_too_large {
            continue;
        }
        if seen > limit {
            return Err(too_large());
        }
        while covered < seen {
            let more = gateway.body_room.try_acquire_many((SMALL_BODY >> 10) as u32);
            room.push(more.map_err(|_| Refusal::unavailable("too many large requests are arriving"))?);
            covered += SMALL_BODY;
        }
        bytes.extend_from_slice(&chunk);
    }
    if is_too_large { Err(too_large()) } else { Ok(bytes) }
}

/// The chunks of `body`, and then an error if they come too slowly.
pub(super) fn patiently(body: Body, gate: &Gate) -> impl Stream<Item = io::Result<Bytes>> + use<> {
    let patience = seconds(gate, |serve| serve.client_seconds);
    stream::try_unfold((body, Instant::now() + patience), move |(mut body, deadline)| async move {
        let Some(frame) = timeout_at(deadline, body.frame()).await? else { return Ok(None) };
        let chunk = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        let earned = Duration::from_secs_f64(chunk.len() as f64 / SLOWEST_RATE);
        Ok(Some((chunk, (body, (deadline + earned).min(Instant::now() + patience)))))
    })
}
