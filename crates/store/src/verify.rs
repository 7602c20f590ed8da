//! Checks that the log is as it was written.

use std::collections::BTreeSet;

use callgate_engine::event::Body;
use serde::Serialize;

use crate::{Chain, ConversationId, Result, Store};

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub events: u64,
    pub conversations: u64,
    pub erased_conversations: u64,
    /// The id and hash of the newest event. Only a copy kept elsewhere can show that the newest events were cut off.
    pub head: Option<String>,
    pub problems: Vec<String>,
}

impl Store {
    pub fn verify(&self) -> Result<Verification> {
        self.settle()?;
        let _same_moment = self.connection.unchecked_transaction()?;
        let mut report = Verification::default();
        self.verify_chains(&mut report)?;

        let (mut buried, mut erased_events) = (BTreeSet::new(), 0);
        self.follow(&mut Chain::start(Self::ERASURES), |event| {
            if let Body::Erased { conversation, events, .. } = event.body {
                buried.insert(conversation);
                erased_events += events;
            }
        })?;
        report.erased_conversations = buried.len() as u64;
        for id in self.all("SELECT id FROM conversations WHERE erased", [], |row| row.get::<_, ConversationId>(0))? {
            if !buried.contains(&id) {
                report.problems.push(format!("conversation {id} is marked as erased but has no tombstone"));
            }
        }
        // Ids have no gaps, which shows the removal of a chain's end or of a whole chain.
        let missing = self.last_id()? - (report.events + erased_events) as i64;
        if missing != 0 {
            report.problems.push(format!("events removed without a tombstone: {missing}"));
        }
        report.head =
            self.optional("SELECT id || ':' || lower(hex(hash)) FROM events ORDER BY id DESC LIMIT 1", [], |row| {
                row.get(0)
            })?;
        Ok(report)
    }

    fn verify_chains(&self, report: &mut Verification) -> Result<()> {
        let mut select = self.connection.prepare(
            "SELECT id, conversation, seq, at, hash, body, prints, flagged FROM events ORDER BY conversation, seq",
        )?;
        let (mut rows, mut chain) = (select.query([])?, Chain::start(0));
        while let Some(row) = rows.next()? {
            let (id, conversation): (i64, _) = (row.get(0)?, row.get(1)?);
            if conversation != chain.conversation {
                chain = Chain::start(conversation);
                report.conversations += u64::from(conversation > Self::ERASURES);
            }
            let bytes = |column| row.get_ref(column).map(|value| value.as_bytes().unwrap_or_default());
            let expected = chain.extended(&self.key, row.get(3).unwrap_or_default(), bytes(5)?, bytes(6)?);
            chain = Chain { conversation, seq: row.get::<_, i64>(2)? as u64, hash: row.get(4).unwrap_or_default() };
            // The flag decides whether `log` and `approvals` find the event, so it must agree with the body.
            let flagged = serde_json::from_slice(bytes(5)?).ok().map(|body: Body| !body.findings().is_empty());
            if chain.seq != expected.seq {
                report.problems.push(format!("events before event {id} are missing from conversation {conversation}"));
            } else if chain != expected || flagged != row.get(7).ok() {
                report.problems.push(format!("event {id} of conversation {conversation} was altered"));
            }
            report.events += 1;
        }
        Ok(())
    }
}
