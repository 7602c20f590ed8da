//! Scans tool definitions for poisoning.
