//! MCP transports in front of the gate.
