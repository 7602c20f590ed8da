# @modelcontextprotocol/server-memory
tools:
  - names: [read_graph, search_nodes, open_nodes]
    tier: read-internal
    effect: read
    arguments: {query: content, names: target}
  - names: [create_entities, create_relations, add_observations]
    tier: write-reversible
    effect: create
  - names: [delete_entities, delete_relations, delete_observations]
    tier: write-irreversible
    effect: delete
    arguments: {entityNames: target}
