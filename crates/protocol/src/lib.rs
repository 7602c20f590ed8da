//! JSON-RPC and MCP messages as checked views over the original bytes.
