# @modelcontextprotocol/server-postgres and postgres-mcp
tools:
  - names: [query, explain_query, list_schemas, list_objects, get_object_details, get_top_queries, analyze_db_health]
    tier: read-internal
    effect: read
    arguments: {sql: sql}
  - names: [execute_sql]
    tier: write-irreversible
    effect: execute
    arguments: {sql: sql}
