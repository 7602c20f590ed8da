//! Remote MCP servers: their transports, and signing in to them.
