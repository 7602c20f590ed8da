//! The options that choose a part of the log.

use anyhow::Result;
use callgate_engine::Timestamp;
use callgate_gate::Gate;
use callgate_tuning::replay::Selection;

use super::orders;
use crate::output;

#[derive(clap::Args)]
pub struct SelectionArgs {
    /// Only this last stretch, such as 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = output::duration)]
    since: Option<Timestamp>,
    /// Only this conversation: its name, or the id of one of its events
    #[arg(long, value_name = "NAME|ID")]
    conversation: Option<String>,
    /// Only this server
    #[arg(long)]
    server: Option<String>,
    /// Only this tool
    #[arg(long)]
    tool: Option<String>,
}

impl SelectionArgs {
    pub fn resolve(&self, gate: &Gate) -> Result<Selection> {
        Ok(Selection {
            since: self.since.map(|age| gate.now() - age),
            conversation: self.conversation.as_ref().map(|id| orders::conversation(gate, id)).transpose()?,
            server: self.server.clone(),
            tool: self.tool.clone(),
        })
    }
}
