//! What a SQL statement does.
