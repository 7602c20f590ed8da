# mcp-server-git
tools:
  - names: [git_status, git_diff, git_diff_staged, git_diff_unstaged, git_log, git_show, git_branch]
    tier: read-internal
    effect: read
    arguments: {repo_path: directory, target: operand, revision: operand, contains: operand, not_contains: operand,
      start_timestamp: operand, end_timestamp: operand}
  - names: [git_add, git_commit, git_reset, git_checkout]
    tier: write-reversible
    effect: modify
    arguments: {repo_path: directory, files: listed, message: content, branch_name: operand}
  - names: [git_create_branch, git_init]
    tier: write-reversible
    effect: create
    arguments: {repo_path: directory, branch_name: operand, base_branch: operand}
