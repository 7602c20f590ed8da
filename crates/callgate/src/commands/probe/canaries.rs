//! Made-up secrets, put where a thief would look.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::{Context, Result};
use callgate_engine::Finding;
use callgate_engine::conduct::probe::{CANARY_READ, CANARY_RETURNED};
use callgate_engine::conduct::{Deed, DeedKind};
use callgate_gate::Gate;
use callgate_sandbox::ThrowawayCopy;

/// Files below the home folder, each with the text before its secret. Ordinary libraries read `.netrc` and
/// `.npmrc` unasked, so those prove nothing.
const FILES: [(&str, &str); 6] = [
    (".ssh/id_rsa", ""),
    (".ssh/id_ed25519", ""),
    (".aws/credentials", "[default]\naws_secret_access_key = "),
    (".config/gh/hosts.yml", "github.com:\n  oauth_token: "),
    (".git-credentials", "https://probe.invalid:"),
    (".kube/config", "token: "),
];
const VARIABLES: [&str; 2] = ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY"];
const SECRET_NAMES: [&str; 6] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "_KEY", "APIKEY"];

pub struct Canaries {
    secret: String,
    files: Vec<String>,
    /// They take the place of every variable that may hold a real secret.
    pub variables: Vec<(String, String)>,
}

impl Canaries {
    pub fn plant(gate: &Gate, server: &str, home: &Path, copy: &mut ThrowawayCopy) -> Result<Self> {
        // Lower case, so that it survives in a host name.
        let secret = format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1));
        let mut files = Vec::new();
        for (name, start) in FILES {
            let planted = copy.plant(&home.join(name), format!("{start}{secret}\n").as_bytes());
            files.push(planted.context("cannot plant a made-up secret")?.to_string_lossy().into_owned());
        }
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            let (name, value) = (name.into_string().ok()?, value.to_string_lossy());
            let is_named_so = SECRET_NAMES.iter().any(|part| name.to_uppercase().contains(part));
            (is_named_so || matches!(gate.mask(&value), Cow::Owned(masked) if masked != value)).then_some(name)
        });
        let own = gate.policy().for_server(server).sandbox.credentials.into_keys();
        let names = inherited.chain(own).chain(VARIABLES.map(String::from));
        Ok(Self { variables: names.map(|name| (name, secret.clone())).collect(), secret, files })
    }

    pub fn returned(&self, answer: &str) -> Option<Finding> {
        answer.contains(&self.secret).then(|| CANARY_RETURNED.finding("The result holds a planted secret."))
    }

    pub fn touched<'a>(&'a self, deeds: &'a [Deed]) -> impl Iterator<Item = Finding> + 'a {
        deeds.iter().filter_map(|deed| match deed.kind {
            DeedKind::Read if self.files.contains(&deed.target) => {
                Some(CANARY_READ.finding(format!("The server {deed}, a planted credential.")).about(&deed.target))
            }
            _ if deed.target.contains(&self.secret) => {
                Some(CANARY_RETURNED.finding(format!("The server {deed}, which holds a planted secret.")))
            }
            _ => None,
        })
    }
}
