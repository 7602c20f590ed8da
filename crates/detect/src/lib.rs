//! Argument parsers and content scanners: pure functions from text to what it means.

pub mod content;

pub mod definition;

pub mod path;

pub mod shell;

pub mod sql;

pub mod url;
