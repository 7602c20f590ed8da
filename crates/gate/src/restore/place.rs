//! Where a secret came from, or where a call would put it.

use callgate_engine::reach::{Access, Reach, RunKind};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    File(String),
    Host(String),
    /// A server, and the record of it that a call names, if any.
    Service {
        server: String,
        targets: Vec<String>,
    },
}

impl Place {
    /// The places that a call's result comes from. None are given where there is no telling.
    pub(crate) fn of(server: &str, targets: Vec<String>, reach: &Reach) -> Vec<Self> {
        // What `env; cat notes` prints is not all from the notes, and neither is what a script prints from the script.
        let is_opaque = match reach.runs.as_slice() {
            [] => false,
            [only] => only.kind == RunKind::Code || (only.kind != RunKind::Inert && reach.contacts.is_empty()),
            _ => true,
        };
        if is_opaque {
            return Vec::new();
        }
        let files = reach.files.iter().filter(|file| file.access != Access::List);
        let mut places: Vec<_> = files.map(|file| Self::File(file.path.clone())).chain(Self::hosts(reach)).collect();
        if places.is_empty() {
            places.push(Self::Service { server: server.into(), targets });
        }
        places
    }

    pub(crate) fn of_resource(server: &str, uri: &str) -> Vec<Self> {
        vec![Self::Service { server: server.into(), targets: vec![uri.into()] }]
    }

    pub(super) fn hosts(reach: &Reach) -> impl Iterator<Item = Self> {
        reach.contacts.iter().map(|contact| {
            let origin = url::Url::parse(&contact.address).map(|url| url.origin()).ok().filter(url::Origin::is_tuple);
            Self::Host(origin.map_or_else(|| contact.address.clone(), |origin| origin.ascii_serialization()))
        })
    }
}
