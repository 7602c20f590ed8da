//! The transcripts of large policies, as files beside the log. Deleting one loses nothing.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use callgate_engine::Key;
use callgate_policy::Transcripts;

/// A smaller policy is read in half a millisecond.
pub(super) const LARGE_BYTES: usize = 4 << 10;
/// An older transcript may be of a file that is gone. If it is still in use, it is made again.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) struct Cache<'g> {
    pub(super) folder: &'g Path,
    pub(super) key: &'g Key,
}

impl Transcripts for Cache<'_> {
    fn find(&self, file: &str, text: &str) -> Option<Vec<u8>> {
        let mut transcript = fs::read(self.path(file)).ok()?;
        let seal = transcript.split_off(transcript.len().checked_sub(SEAL_BYTES)?);
        (seal == self.seal(text, &transcript)).then_some(transcript)
    }

    fn keep(&self, file: &str, text: &str, transcript: &[u8]) {
        let write = || -> io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(self.folder)?;
            draft.write_all(transcript)?;
            draft.write_all(&self.seal(text, transcript))?;
            Ok(draft.persist(self.path(file)).map(drop)?)
        };
        // It only saves time.
        let _ = self.remove_old();
        let _ = write();
    }
}

const NAME_DIGITS: usize = 16;
const SEAL_BYTES: usize = 32;

impl Cache<'_> {
    /// Only a new transcript makes the folder grow, so only then is it looked through.
    fn remove_old(&self) -> io::Result<()> {
        for entry in fs::read_dir(self.folder)?.flatten() {
            let name = entry.file_name();
            let digits = name.to_str().and_then(|name| name.strip_prefix("policy.")?.strip_suffix(".cache"));
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if digits.is_some_and(|it| it.len() == NAME_DIGITS) && age() > Some(LIFETIME) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    /// One for each policy file, so that edits leave no old copies behind.
    fn path(&self, file: &str) -> PathBuf {
        let name = self.key.hash("policy file", crate::home::real(file.as_ref()).as_bytes());
        self.folder.join(format!("policy.{}.cache", &name.to_hex()[..NAME_DIGITS]))
    }

    /// Ties a transcript to its content, to the text that it stands for and to the release that read it.
    fn seal(&self, text: &str, transcript: &[u8]) -> [u8; SEAL_BYTES] {
        let mut hasher = self.key.hasher(concat!("transcript ", env!("CARGO_PKG_VERSION")));
        hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes()).update(transcript).finalize().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Gate, Home, Options};

    #[test]
    fn only_the_sealed_transcript_of_the_very_text_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path(), key: &Key::new([1; 32]) };
        cache.keep("policy.yaml", "text", b"transcript");
        assert_eq!(cache.find("policy.yaml", "text").unwrap(), b"transcript");
        assert_eq!(cache.find("policy.yaml", "test"), None);

        let (path, stranger) = (cache.path("policy.yaml"), Cache { key: &Key::new([2; 32]), ..cache });
        let seal = cache.seal("text", b"transcript");
        for forged in [&b"short"[..], &[b"transcribe", &seal[..]].concat(), &stranger.seal("text", b"")] {
            fs::write(&path, forged).unwrap();
            assert_eq!(cache.find("policy.yaml", "text"), None);
        }
    }

    #[test]
    fn a_new_transcript_removes_the_old_ones_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path(), key: &Key::new([1; 32]) };
        ["old", "recent"].iter().for_each(|file| cache.keep(file, "text", b"transcript"));
        let others = ["policy.yaml", "policy.mine.cache"].map(|name| folder.path().join(name));
        for path in others.iter().chain([&cache.path("old")]) {
            fs::File::create(path).unwrap().set_modified(std::time::SystemTime::now() - 2 * LIFETIME).unwrap();
        }
        cache.keep("new", "text", b"transcript");
        assert_eq!(["old", "recent", "new"].map(|file| cache.path(file).exists()), [false, true, true]);
        assert!(others.iter().all(|path| path.exists()));
    }

    #[test]
    fn a_large_policy_is_kept_once_and_an_edit_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let (home, padding) = (Home::at(folder.path()), "#".repeat(LARGE_BYTES));
        for name in ["one", "one", "two", "two"] {
            fs::write(home.policy(), format!("rules: {{{name}: {{verdict: ask}}}}\n{padding}")).unwrap();
            let (home, directory, notify) = (home.clone(), folder.path().into(), Box::new(|_: &str| ()));
            let options = Options { home, policy: None, environment: None, directory, user: "ada".into(), notify };
            assert!(Gate::open(options).unwrap().policy().rule_names().eq([name]));
        }
        let files = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path());
        assert_eq!(files.filter(|path| path.extension().is_some_and(|it| it == "cache")).count(), 1);
    }
}
