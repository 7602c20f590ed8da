# mcp-server-sqlite
tools:
  - names: [read_query, list_tables, describe_table]
    tier: read-internal
    effect: read
    arguments: {query: sql, table_name: target}
  - names: [write_query, create_table]
    tier: write-irreversible
    effect: execute
    arguments: {query: sql}
  - names: [append_insight]
    tier: write-reversible
    effect: create
    arguments: {insight: content}
