//! File paths as arguments spell them.
