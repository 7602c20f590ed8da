//! The messages for one HTTP reply. In a session they are kept for a while, so that a broken reply can be resumed.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

/// Of the messages that were sent, so many are kept, and so many bytes besides the last one.
const KEPT_MESSAGES: u64 = 64;
const KEPT_BYTES: usize = 256 << 10;
/// Nothing that was sent is kept while its caller's streams hold this much, so that it never crowds out a reply.
const SPARE_BYTES: usize = 16 << 20;
/// A stream whose client is this many messages behind loses the oldest, none of which is an answer.
const MOST_UNREAD: u64 = 4096;
/// How long a stream that has ended waits to be resumed: if all of it was sent, and if not.
const SENT_LIFE: Duration = Duration::from_secs(30);
const UNSENT_LIFE: Duration = Duration::from_secs(300);

/// The bytes that all streams of one caller hold.
pub(super) type Backlog = Arc<AtomicUsize>;

pub(super) struct Stream {
    pub(super) number: u64,
    /// It is a session's own stream, or a subscription.
    pub(super) is_endless: bool,
    is_resumable: bool,
    backlog: Backlog,
    state: Mutex<State>,
}

struct State {
    messages: VecDeque<Bytes>,
    bytes: usize,
    /// The index of the first of `messages`, and that of the next one to send. They count from 1.
    first: u64,
    next: u64,
    /// The stream ends once this many more answers have come.
    awaited: usize,
    /// How the last answer came.
    last: Option<Arrival>,
    pause: Option<Duration>,
    /// Counts the readers. Only the latest may read.
    turn: u64,
    /// `None` while it has a reader.
    left_at: Option<Instant>,
    waker: Option<Waker>,
}

#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) error: Option<i64>,
    pub(super) is_streamed: bool,
}

pub(crate) enum Event {
    Message(u64, Bytes),
    /// The upstream has closed its own stream, and wants its client to come back after this long.
    Pause(Duration),
}

/// A reply that consists of its answer alone.
pub(crate) struct Answer {
    pub(crate) message: Bytes,
    pub(crate) error: Option<i64>,
    pub(crate) is_streamed: bool,
}

impl Stream {
    pub(super) fn new(
        number: u64,
        awaited: usize,
        is_endless: bool,
        is_resumable: bool,
        backlog: Backlog,
    ) -> Arc<Self> {
        let state = State {
            messages: VecDeque::new(),
            bytes: 0,
            first: 1,
            next: 1,
            awaited,
            last: None,
            pause: None,
            turn: 0,
            left_at: Some(Instant::now()),
            waker: None,
        };
        Arc::new(Self { number, is_endless, is_resumable, backlog, state: Mutex::new(state) })
    }

    /// Adds a message, which is an answer if it has an `arrival`.
    pub(super) fn push(&self, message: Bytes, arrival: Option<Arrival>) {
        let mut state = self.state.lock();
        if state.last.is_none() && state.end() - state.next >= MOST_UNREAD {
            self.forget_oldest(&mut state);
            state.next = state.next.max(state.first);
        }
        self.backlog.fetch_add(message.len(), Ordering::Relaxed);
        state.bytes += message.len();
        state.messages.push_back(message);
        if arrival.is_some() {
            (state.last, state.awaited) = (arrival, state.awaited.saturating_sub(1));
        }
        wake(state);
    }

    /// One of the awaited answers will never come.
    pub(super) fn give_up(&self) {
        let mut state = self.state.lock();
        (state.last, state.awaited) = (None, state.awaited.saturating_sub(1));
        wake(state);
    }

    pub(super) fn pause(&self, retry: Duration) {
        let mut state = self.state.lock();
        state.pause = state.left_at.is_none().then_some(retry);
        wake(state);
    }

    /// Takes the stream over from any other reader, to read on after the event `after`, or where that one stopped.
    pub(super) fn read(self: &Arc<Self>, after: Option<u64>) -> Reader {
        let mut state = self.state.lock();
        state.next = after.map_or(state.next, |after| after.saturating_add(1).clamp(state.first, state.end()));
        (state.turn, state.left_at, state.pause) = (state.turn + 1, None, None);
        let reader = Reader { stream: self.clone(), turn: state.turn };
        wake(state);
        reader
    }

    pub(super) fn is_read(&self) -> bool {
        self.state.lock().left_at.is_none()
    }

    /// Whether a client could still want something from it.
    pub(super) fn is_of_use(&self) -> bool {
        let state = self.state.lock();
        let life = if state.next == state.end() { SENT_LIFE } else { UNSENT_LIFE };
        state.awaited > 0 || (!state.messages.is_empty() && state.left_at.is_none_or(|at| at.elapsed() < life))
    }

    fn forget_oldest(&self, state: &mut State) {
        let Some(oldest) = state.messages.pop_front() else { return };
        self.backlog.fetch_sub(oldest.len(), Ordering::Relaxed);
        (state.first, state.bytes) = (state.first + 1, state.bytes - oldest.len());
    }

    fn forget_sent(&self, state: &mut State) {
        while state.first < state.next {
            let sent = state.next - state.first;
            let may_keep = self.is_resumable && self.backlog.load(Ordering::Relaxed) < SPARE_BYTES;
            if may_keep && (sent == 1 || (sent <= KEPT_MESSAGES && state.bytes <= KEPT_BYTES)) {
                break;
            }
            self.forget_oldest(state);
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.state.get_mut().bytes, Ordering::Relaxed);
    }
}

impl State {
    fn end(&self) -> u64 {
        self.first + self.messages.len() as u64
    }
}

fn wake(mut state: MutexGuard<'_, State>) {
    let waker = state.waker.take();
    drop(state);
    waker.into_iter().for_each(Waker::wake);
}

/// One HTTP reply's hold on a stream.
pub(crate) struct Reader {
    stream: Arc<Stream>,
    turn: u64,
}

impl Reader {
    /// Waits until [`next`](Self::next) would not.
    pub(crate) async fn ready(&self) {
        poll_fn(|context| {
            let mut state = self.stream.state.lock();
            if state.turn != self.turn || state.next < state.end() || state.awaited == 0 || state.pause.is_some() {
                return Poll::Ready(());
            }
            state.waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    pub(crate) async fn next(&self) -> Option<Event> {
        self.ready().await;
        let mut state = self.stream.state.lock();
        (state.turn == self.turn).then_some(())?;
        let index = state.next;
        let Some(message) = state.messages.get((index - state.first) as usize).cloned() else {
            return state.pause.take().filter(|_| state.awaited > 0).map(Event::Pause);
        };
        state.next += 1;
        self.stream.forget_sent(&mut state);
        Some(Event::Message(index, message))
    }

    pub(crate) fn sole_answer(&self) -> Option<Answer> {
        let state = self.stream.state.lock();
        let is_sole = state.awaited == 0 && state.end() == 2 && state.pause.is_none();
        let Arrival { error, is_streamed } = state.last.filter(|_| is_sole)?;
        Some(Answer { message: state.messages.front()?.clone(), error, is_streamed })
    }

    /// The sole answer goes out in a form that nobody resumes.
    pub(crate) fn finish(&self) {
        let mut state = self.stream.state.lock();
        self.stream.forget_oldest(&mut state);
        state.next = state.first;
    }

    /// Ends this reply, and leaves the stream to be resumed.
    pub(crate) fn leave(&self) {
        let mut state = self.stream.state.lock();
        if state.turn == self.turn {
            (state.turn, state.left_at, state.waker) = (self.turn + 1, Some(Instant::now()), None);
        }
    }

    pub(crate) fn is_endless(&self) -> bool {
        self.stream.is_endless
    }

    pub(crate) fn event_id(&self, index: u64) -> String {
        format!("{}-{index}", self.stream.number)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_client_that_resumes_at_random_gets_each_message_once_and_in_order() {
        let (mut rng, backlog) = (fastrand::Rng::with_seed(8), Backlog::default());
        let stream = Stream::new(1, 1, false, true, backlog.clone());
        let (mut reader, mut pushed, mut got) = (stream.read(None), 0_u64, 0_u64);
        for _ in 0..5000 {
            match rng.u8(..10) {
                0..4 => {
                    pushed += 1;
                    stream.push(pushed.to_string().into(), None);
                }
                4 => {
                    // These were sent, and lost with the connection.
                    (0..rng.u8(..5)).for_each(|_| drop(reader.next().now_or_never()));
                    let earlier = std::mem::replace(&mut reader, stream.read(Some(got)));
                    assert!(matches!(earlier.next().now_or_never(), Some(None)));
                }
                _ => match reader.next().now_or_never() {
                    Some(Some(Event::Message(index, message))) => {
                        got += 1;
                        assert_eq!((index, message), (got, got.to_string().into()));
                    }
                    event => assert!(event.is_none() && got == pushed),
                },
            }
        }
        assert!(got > 1000 && backlog.load(Ordering::Relaxed) < 1000);
        drop((reader, stream));
        assert_eq!(backlog.load(Ordering::Relaxed), 0);
    }

    #[test]
    fn what_was_sent_does_not_pile_up() {
        let (backlog, answer) = (Backlog::default(), Bytes::from(vec![0; 1 << 20]));
        let streams: Vec<_> = (0..100).map(|number| Stream::new(number, 1, false, true, backlog.clone())).collect();
        for stream in &streams {
            stream.push(answer.clone(), Some(Arrival { error: None, is_streamed: true }));
            assert!(matches!(stream.read(None).next().now_or_never(), Some(Some(Event::Message(1, _)))));
        }
        assert!(backlog.load(Ordering::Relaxed) < SPARE_BYTES && streams[0].is_of_use() && !streams[99].is_of_use());
    }

    #[test]
    fn a_stream_that_nobody_reads_stays_bounded() {
        let backlog = Backlog::default();
        let stream = Stream::new(0, 1, true, true, backlog.clone());
        (0..3 * MOST_UNREAD).for_each(|_| stream.push("x".into(), None));
        assert_eq!(backlog.load(Ordering::Relaxed), MOST_UNREAD as usize);
    }
}
