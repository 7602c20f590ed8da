//! Settings of the argument guards.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Overlay;
use crate::language::{List, NamePattern};

/// Settings of the argument guards. What a narrower scope sets replaces the wider value.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Guards {
    /// The only folders that calls may touch. They may start with `~`, or be relative to the working folder.
    pub roots: Option<List<String>>,
    /// Further files and folders that need a person, for reading as for writing.
    pub protect: Option<List<String>>,
    /// How many files and folders one call may delete without a question. The default is 100.
    #[schemars(range(max = 10_000))]
    pub max_deleted: Option<u16>,
    /// The only URL schemes that calls may use.
    pub schemes: Option<List<String>>,
    /// The only hosts that calls may contact, such as `example.com`, `*.example.com` or `localhost:3000`.
    pub hosts: Option<List<NamePattern>>,
    /// Local and private addresses that need no question, such as `localhost:*` or `*.corp.example`.
    pub local_hosts: Option<List<NamePattern>>,
    /// The only tables that SQL may name, such as `orders` or `reporting.*`.
    pub tables: Option<List<NamePattern>>,
    /// The database's dialect. Without it, SQL must be harmless in each of the main ones.
    pub dialect: Option<Dialect>,
    /// A payment of this amount or more asks, whatever its currency. The default is 1,000,000.
    pub absurd_amount: Option<f64>,
    /// A write with this count of things or more asks. The default is 10,000.
    pub absurd_count: Option<f64>,
}

/// A dialect of SQL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[serde(alias = "postgres")]
    PostgreSql,
    #[serde(alias = "mariadb")]
    MySql,
    Sqlite,
    MsSql,
    DuckDb,
    BigQuery,
    Snowflake,
    ClickHouse,
}

impl Overlay for Guards {
    fn overlay(&mut self, narrower: &Self) {
        let (wider, narrower) = (std::mem::take(self), narrower.clone());
        *self = Self {
            roots: narrower.roots.or(wider.roots),
            protect: narrower.protect.or(wider.protect),
            max_deleted: narrower.max_deleted.or(wider.max_deleted),
            schemes: narrower.schemes.or(wider.schemes),
            hosts: narrower.hosts.or(wider.hosts),
            local_hosts: narrower.local_hosts.or(wider.local_hosts),
            tables: narrower.tables.or(wider.tables),
            dialect: narrower.dialect.or(wider.dialect),
            absurd_amount: narrower.absurd_amount.or(wider.absurd_amount),
            absurd_count: narrower.absurd_count.or(wider.absurd_count),
        };
    }
}
