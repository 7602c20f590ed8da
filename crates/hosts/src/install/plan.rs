//! Edits that are worked out, shown, and only then written.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::receipts::{Receipt, Receipts, content};
use crate::config::{Cause, Document, Error, file};
use crate::{Server, Site, Transport};

/// The new text of every file that an operation looks at.
#[derive(Debug)]
pub struct Plan {
    /// Files that are left alone because they cannot be read or edited.
    pub problems: Vec<Error>,
    pub(super) edits: BTreeMap<PathBuf, Edit>,
    pub(super) receipts: Receipts,
}

/// One file's text before and after; none where the file does not exist.
#[derive(Debug, Clone)]
pub struct Edit {
    /// As the host names it, which may be a link.
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Plan {
    pub(super) fn new(receipts: Receipts) -> Self {
        Self { problems: Vec::new(), edits: BTreeMap::new(), receipts }
    }

    /// The edits that change something.
    pub fn changes(&self) -> impl Iterator<Item = &Edit> {
        self.edits.values().filter(|edit| edit.before != edit.after)
    }

    /// Runs `step` on the file of `site` as planned so far. If it fails, none of it is kept.
    pub(super) fn edit<T>(
        &mut self,
        site: &Site,
        step: impl FnOnce(&mut Document, &mut Receipt) -> Result<T, Cause>,
    ) -> Option<T> {
        let real = file::resolve(&site.path);
        let attempt = || {
            let mut edit = match self.edits.get(&real) {
                Some(edit) => edit.clone(),
                None => {
                    let before = file::read(&site.path)?;
                    Edit { path: site.path.clone(), after: before.clone(), before }
                }
            };
            let mut receipt = self.receipts.files.get(&real).cloned().unwrap_or_default();
            let mut document = Document::parse(&site.path, edit.after.as_deref().unwrap_or_default())?;
            let unchanged = document.value();
            if !self.edits.contains_key(&real) {
                receipt.release_edited_overrides(&site.path, &unchanged);
            }
            let outcome = step(&mut document, &mut receipt)?;
            if document.value() != unchanged {
                edit.after = Some(document.text());
            }
            Ok::<_, Cause>((edit, receipt, outcome))
        };
        match attempt() {
            Ok((edit, receipt, outcome)) => {
                self.edits.insert(real.clone(), edit);
                self.receipts.files.insert(real, receipt);
                Some(outcome)
            }
            Err(cause) => {
                if !self.problems.iter().any(|problem| problem.path == site.path) {
                    self.problems.push(cause.at(&site.path));
                }
                None
            }
        }
    }

    /// Writes the files, and the receipts to the state folder `home`. Returns the files that could not be written.
    pub fn apply(&self, home: &Path) -> Result<Vec<Error>, Error> {
        // The backups reach the disk before any file changes, and leave it only after their file is restored.
        let earlier = Receipts::load(home)?;
        let mut both = self.receipts.clone();
        both.sites.extend(earlier.sites.iter().cloned());
        for (real, receipt) in &earlier.files {
            both.files.entry(real.clone()).or_insert_with(|| receipt.clone());
        }
        both.save(home)?;

        let (mut receipts, mut failures) = (self.receipts.clone(), Vec::new());
        for (real, edit) in self.edits.iter().filter(|(_, edit)| edit.before != edit.after) {
            let made_folder = both.files.get(real).and_then(|receipt| receipt.made_folder.as_deref());
            if let Err(cause) = edit.write(real, made_folder) {
                failures.push(cause.at(&edit.path));
                receipts.sites.extend(earlier.sites.iter().filter(|site| site.path == edit.path).cloned());
                receipts.files.remove(real);
                receipts.files.extend(earlier.files.get(real).map(|receipt| (real.clone(), receipt.clone())));
            }
        }
        if receipts != both {
            receipts.save(home)?;
        }
        Ok(failures)
    }
}

impl Edit {
    /// The change as a unified diff, without the values of servers' variables and headers.
    pub fn diff(&self) -> String {
        let config = content(&self.path, self.after.as_deref().or(self.before.as_deref()));
        let private = private_values(&config);
        let [before, after] = [&self.before, &self.after].map(|text| {
            let text = text.clone().unwrap_or_default();
            private.iter().fold(text, |text, value| text.replace(value, "\"…\""))
        });
        callgate_gate::diff::unified(&before, &after, 1)
    }

    fn write(&self, real: &Path, made_folder: Option<&Path>) -> Result<(), Cause> {
        if file::read(real)? != self.before {
            return Err(Cause::Changed);
        }
        match &self.after {
            Some(text) => file::write(real, text)?,
            None => {
                fs::remove_file(real)?;
                let made = real
                    .ancestors()
                    .skip(1)
                    .take_while(|folder| made_folder.is_some_and(|top| folder.starts_with(top)));
                // A folder that has been filled since stays.
                made.map(fs::remove_dir).find(Result::is_err);
            }
        }
        Ok(())
    }
}

/// The quoted forms of the values that entries pass to their servers, which are often secrets of no known format.
fn private_values(config: &Value) -> Vec<String> {
    let mut values = Vec::new();
    for server in Server::all(config) {
        let entry = crate::config::lookup(config, &server.keys());
        values.extend(super::remote::headers(entry).filter_map(|(_, value)| value.as_str().map(String::from)));
        if let Transport::Stdio(mut launch) = server.transport {
            launch.env.remove(super::wrapping::HOME_VARIABLE);
            // Whoever confirms the change must see where the credentials will go.
            launch.env.remove(super::remote::URL_VARIABLE);
            values.extend(launch.env.into_values());
        }
    }
    let long = values.into_iter().filter(|value| value.len() >= 6 && !value.starts_with('$'));
    long.flat_map(|value| [format!("'{value}'"), Value::from(value).to_string()]).collect()
}
