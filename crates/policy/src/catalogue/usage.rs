//! Roles in the finer grain that the guards need.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Role;

/// What a tool does with an argument. Each usage belongs to one [`Role`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Usage {
    /// A person, account or channel that receives something.
    Recipient,
    /// An address that the tool fetches or posts to.
    Url,
    /// A machine that the tool connects to, which is often a local one.
    Host,
    Target,
    /// A target that is likely to end up on a command line: a revision, a package, a container.
    Operand,
    /// A path in a cloud drive, a forge or an API, which says nothing about this machine.
    RemotePath,
    Credential,
    Quantity,
    /// The folder that the tool works in.
    Directory,
    /// A path of which only names and metadata are read.
    Listed,
    Read,
    /// A path that is read with everything below it.
    ReadTree,
    Written,
    /// The old place of something that is moved.
    Moved,
    Deleted,
    /// A diff, which names the files that it changes.
    Patch,
    Command,
    /// Further words for the command in a neighbouring argument.
    CommandArguments,
    Code,
    Sql,
    Template,
    Content,
}

impl Usage {
    pub fn role(self) -> Role {
        match self {
            Self::Recipient | Self::Url | Self::Host => Role::Destination,
            Self::Target | Self::Operand | Self::RemotePath => Role::Target,
            Self::Credential => Role::Credential,
            Self::Quantity => Role::Quantity,
            Self::Directory
            | Self::Listed
            | Self::Read
            | Self::ReadTree
            | Self::Written
            | Self::Moved
            | Self::Deleted => Role::Path,
            Self::Command | Self::CommandArguments => Role::Command,
            Self::Code => Role::Code,
            Self::Sql => Role::Sql,
            Self::Template => Role::Template,
            Self::Patch | Self::Content => Role::Content,
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
