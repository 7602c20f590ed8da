//! Where the database is, and how the way there is protected.

use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Result, StoreError};

#[derive(Clone)]
pub(super) struct Address {
    /// It may hold a password.
    pub(super) url: String,
    pub(super) config: Config,
    pub(super) tls: Option<MakeRustlsConnect>,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (config, roots) = super::url::read(url).map_err(StoreError::Server)?;
        let tls = (config.get_ssl_mode() != SslMode::Disable).then(|| tls(roots.as_deref())).transpose();
        let tls = tls.map_err(|cause| StoreError::Server(format!("cannot load the root certificates: {cause}")))?;
        Ok(Self { url: url.into(), config, tls })
    }

    /// Adds the remedy to a failure to connect.
    pub(super) fn explain(&self, error: StoreError) -> StoreError {
        match error {
            StoreError::Server(cause) if cause.contains("TLS") => StoreError::Server(format!(
                "{cause}; name its authority with `sslrootcert=FILE`, or on a network that you trust add `sslmode=disable`"
            )),
            other => other,
        }
    }
}

fn tls(roots: Option<&str>) -> std::result::Result<MakeRustlsConnect, Box<dyn std::error::Error>> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match roots {
        Some(path) => {
            let mut store = RootCertStore::empty();
            for certificate in CertificateDer::pem_file_iter(path)? {
                store.add(certificate?)?;
            }
            builder.with_root_certificates(store)
        }
        None => builder.with_platform_verifier()?,
    };
    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear_by_default() {
        for (url, protected) in [
            ("postgres://u@localhost/db", false),
            ("postgresql://u@127.0.0.1:5433/db?sslmode=prefer", false),
            ("postgres://u@localhost/db?sslmode=verify-full&connect_timeout=3", true),
            ("postgres://u:a?b@localhost/db?sslmode=require", true),
            ("postgres://localhost/db?user=u@db.example", false),
            ("postgres://u@db.example/db", true),
            ("postgres://u@db.example/db?sslmode=prefer", true),
            ("postgres://u@localhost,db.example/db", true),
            ("postgres://u@db.example/db?sslmode=disable", false),
        ] {
            assert_eq!(Address::parse(url).unwrap().tls.is_some(), protected, "{url}");
        }
    }

    #[test]
    fn a_bad_address_is_refused_without_its_password() {
        for url in ["mysql://u:hunter2@h/db", "postgres://u:hunter2@h:port/db", "postgres://u:hunter2@h/db?sslmode=x"] {
            assert!(!Address::parse(url).err().unwrap().to_string().contains("hunter2"), "{url}");
        }
    }
}
