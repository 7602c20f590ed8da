//! The folded conversations. Any of them may go on or be inherited from, so those that do not fit go to a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::thread::{self, JoinHandle};

use callgate_engine::event::{Body, Seq};
use callgate_engine::{Conversation, Event, Timestamp};
use callgate_store::ConversationId;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Past this estimate of their memory, the less recently active half of the states is put away.
const MOST_BYTES: usize = 96 << 20;
const EMPTY_BYTES: usize = 16 << 10;
/// The engine bounds a state, however long its conversation is.
const LARGEST_BYTES: usize = 12 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    pub(super) conversation: Conversation,
    /// Whose calls these are.
    pub(super) user: Option<String>,
    bytes: usize,
}

pub(super) struct States {
    /// Each with the turn at which it was last used.
    loaded: HashMap<ConversationId, (Box<State>, u64)>,
    turn: u64,
    bytes: usize,
    pub(super) most_bytes: usize,
    /// Those that have been put away at some time.
    shelved: HashSet<ConversationId>,
    shelf: Option<Shelf>,
    /// Has the shelf while it puts states away.
    clerk: Option<JoinHandle<io::Result<(Shelf, Leaving)>>>,
}

/// It comes back to be freed by the thread that allocated it, or the two would contend for the allocator's lock.
type Leaving = Vec<(ConversationId, Box<State>)>;

/// A temporary file that has no name, and the place of each state in it.
struct Shelf {
    file: File,
    places: HashMap<ConversationId, Place>,
    end: u64,
}

#[derive(Clone, Copy)]
struct Place {
    start: u64,
    length: u32,
    room: u32,
}

impl State {
    /// Events that are missing from a damaged log count as forgotten, as they do for the gate.
    pub(super) fn skip_to(&mut self, seq: Seq, at: Timestamp) {
        if self.conversation.head + 1 < seq {
            let body = Body::Forgotten { cause: "the log is damaged".into() };
            self.conversation.absorb(&Event { at, body, prints: Vec::new() });
            self.conversation.head = seq - 1;
        }
    }

    pub(super) fn absorb(&mut self, event: &Event) {
        self.conversation.absorb(event);
        self.bytes = (self.bytes + 128 + 4 * event.prints.len()).min(LARGEST_BYTES);
    }

    fn weight(&self) -> usize {
        EMPTY_BYTES + self.bytes
    }
}

impl Default for States {
    fn default() -> Self {
        let (loaded, shelved) = Default::default();
        Self { loaded, turn: 0, bytes: 0, most_bytes: MOST_BYTES, shelved, shelf: None, clerk: None }
    }
}

impl States {
    /// Takes a state out, until it is [`put`](Self::put) back.
    pub(super) fn take(&mut self, id: ConversationId) -> Result<Option<Box<State>>> {
        if let Some((state, _)) = self.loaded.remove(&id) {
            self.bytes -= state.weight();
            return Ok(Some(state));
        }
        if !self.shelved.contains(&id) {
            return Ok(None);
        }
        self.wait_for_clerk().map_err(shelf_error)?;
        self.shelf
            .as_mut()
            .ok_or(io::ErrorKind::NotFound.into())
            .and_then(|shelf| shelf.read(id))
            .map(Some)
            .map_err(shelf_error)
    }

    pub(super) fn put(&mut self, id: ConversationId, state: Box<State>) -> Result<()> {
        (self.turn, self.bytes) = (self.turn + 1, self.bytes + state.weight());
        self.loaded.insert(id, (state, self.turn));
        if self.clerk.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait_for_clerk().map_err(shelf_error)?;
        }
        if self.bytes > self.most_bytes { self.put_away().map_err(shelf_error) } else { Ok(()) }
    }

    fn put_away(&mut self) -> io::Result<()> {
        self.wait_for_clerk()?;
        let mut shelf = match self.shelf.take() {
            Some(shelf) => shelf,
            None => Shelf { file: tempfile::tempfile()?, places: HashMap::default(), end: 0 },
        };
        let mut turns: Vec<_> = self.loaded.values().map(|(_, turn)| *turn).collect();
        let middle = turns.len() / 2;
        let median = *turns.select_nth_unstable(middle).1;
        let leaving = self.loaded.extract_if(|_, (_, turn)| *turn < median);
        let leaving: Leaving = leaving.map(|(id, (state, _))| (id, state)).collect();
        for (id, state) in &leaving {
            self.bytes -= state.weight();
            self.shelved.insert(*id);
        }
        self.clerk = Some(thread::Builder::new().spawn(move || {
            leaving.iter().try_for_each(|(id, state)| shelf.write(*id, state))?;
            Ok((shelf, leaving))
        })?);
        Ok(())
    }

    fn wait_for_clerk(&mut self) -> io::Result<()> {
        if let Some(clerk) = self.clerk.take() {
            self.shelf = Some(clerk.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?.0);
        }
        Ok(())
    }
}

impl Shelf {
    fn write(&mut self, id: ConversationId, state: &State) -> io::Result<()> {
        let bytes = postcard::to_stdvec(state).map_err(io::Error::other)?;
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        let place = match self.places.get(&id) {
            Some(old) if old.room >= length => Place { length, ..*old },
            // A state that has grown is likely to grow again.
            old => Place { start: self.end, length, room: length.saturating_mul(if old.is_some() { 2 } else { 1 }) },
        };
        self.end = self.end.max(place.start + u64::from(place.room));
        self.places.insert(id, place);
        self.file.seek(SeekFrom::Start(place.start))?;
        self.file.write_all(&bytes)
    }

    fn read(&mut self, id: ConversationId) -> io::Result<Box<State>> {
        let place = self.places.get(&id).ok_or(io::ErrorKind::NotFound)?;
        let mut bytes = vec![0; place.length as usize];
        self.file.seek(SeekFrom::Start(place.start))?;
        self.file.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

fn shelf_error(cause: io::Error) -> Error {
    Error::File { path: std::env::temp_dir(), cause }
}
