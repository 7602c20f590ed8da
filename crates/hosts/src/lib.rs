//! Hooks and config files of agent hosts.
