//! The gate that every tool call and result passes.
