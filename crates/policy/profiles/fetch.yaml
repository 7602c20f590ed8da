# mcp-server-fetch
tools:
  - names: [fetch]
    tier: read-external
    effect: read
    arguments: {url: url}
