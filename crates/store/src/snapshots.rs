//! Folded conversations, kept so that a short-lived process need not fold them again. Deleting one loses nothing.
//!
//! They are files beside the log: inside it, each would cost a read for every page and a checkpoint for every save.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use callgate_engine::{Conversation, Event};

use crate::append::Hash;
use crate::database::params;
use crate::{Chain, ConversationId, Result, Store};

/// Folding this much of a large event takes about as long as a whole small one.
const EFFORT_BYTES: usize = 8 << 10;

/// What it takes to fold `event`, counted in small events.
pub fn effort(event: &Event) -> u64 {
    1 + (event.bytes() / EFFORT_BYTES) as u64
}

impl Store {
    /// Folds a conversation, from its snapshot if it has a usable one. Also returns the [`effort`] of the events after that.
    pub fn load(&self, id: ConversationId) -> Result<(Conversation, Chain, u64)> {
        let (mut state, mut chain) =
            self.read_snapshot(id).unwrap_or_else(|| (Conversation::default(), Chain::start(id)));
        let mut folded = 0;
        self.follow(&mut chain, |event| {
            state.absorb(event);
            folded += effort(event);
        })?;
        Ok((state, chain, folded))
    }

    /// Saves `state`, which is the fold up to `chain`.
    pub fn save_snapshot(&self, chain: &Chain, state: &mut Conversation) -> Result<()> {
        let Some(path) = self.snapshot_file(chain.conversation) else { return Ok(()) };
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        let written = state.with_image(|pieces| {
            let seal = self.seal(digest(&pieces), &chain.hash);
            pieces.into_iter().chain([&seal[..]]).try_for_each(|piece| draft.write_all(piece))
        });
        let Some(()) = written.transpose()? else { return Ok(()) };
        // A file system flushes a file that is renamed over another, which takes milliseconds.
        self.remove_snapshot(chain.conversation)?;
        draft.persist(&path).map_err(io::Error::from)?;
        // Erasure removes the snapshot after its commit, so one of the two always sees the other.
        if self.hash_at(chain.conversation, chain.seq)?.is_none() {
            self.remove_snapshot(chain.conversation)?;
        }
        Ok(())
    }

    pub(crate) fn remove_snapshot(&self, id: ConversationId) -> Result<()> {
        match self.snapshot_file(id).map(fs::remove_file) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn read_snapshot(&self, id: ConversationId) -> Option<(Conversation, Chain)> {
        let mut image = fs::read(self.snapshot_file(id)?).ok()?;
        let seal = image.split_off(image.len().checked_sub(size_of::<Hash>())?);
        let (content, state) = (digest(&[&image]), Conversation::from_image(image)?);
        let chain = Chain { conversation: id, seq: state.head, hash: self.hash_at(id, state.head).ok()?? };
        (seal == self.seal(content, &chain.hash)).then_some((state, chain))
    }

    /// Ties a snapshot to its content, to the event that it ends with and to the engine that made it.
    fn seal(&self, content: blake3::Hash, head: &Hash) -> Hash {
        self.key
            .hasher("snapshot")
            .update(content.as_bytes())
            .update(head)
            .update(Conversation::LAYOUT.as_bytes())
            .finalize()
            .into()
    }

    /// Whether the log has the event that `chain` ends with. It lacks it if the queue was lost.
    pub fn holds(&self, chain: &Chain) -> Result<bool> {
        Ok(chain.seq == 0 || self.hash_at(chain.conversation, chain.seq)? == Some(chain.hash))
    }

    fn hash_at(&self, id: ConversationId, seq: u64) -> Result<Option<Hash>> {
        self.settle()?;
        let event = "SELECT seq, hash FROM events WHERE conversation = ?1 AND seq = ?2";
        self.database.optional(event, params![id, seq as i64], |row| Ok(Chain::at(id, row)?.hash))
    }

    /// A log on a server has none: erasure could not reach those of other machines.
    pub(crate) fn snapshot_file(&self, id: ConversationId) -> Option<PathBuf> {
        Some(self.database.local()?.path()?.with_extension(format!("{id}.snapshot")))
    }
}

fn digest(pieces: &[&[u8]]) -> blake3::Hash {
    pieces.iter().fold(&mut blake3::Hasher::new(), |hasher, piece| hasher.update(piece)).finalize()
}
