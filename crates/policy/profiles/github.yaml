# github-mcp-server and @modelcontextprotocol/server-github. Reads are internal, since a repository may be private.
remote: true
tools:
  - names: [get_me, get_file_contents, get_commit, get_issue, get_issue_comments, issue_read, get_pull_request,
      get_pull_request_files, get_pull_request_diff, get_pull_request_comments, get_pull_request_reviews,
      get_pull_request_status, pull_request_read, list_issues, list_commits, list_branches, list_tags, list_releases,
      list_pull_requests, list_notifications, search_code, search_issues, search_pull_requests, search_repositories,
      search_users]
    tier: read-internal
    effect: read
    arguments: {owner: target, repo: target, path: remote-path, query: content, q: content}
  - names: [create_issue, update_issue, issue_write, add_issue_comment, create_pull_request, update_pull_request,
      create_pull_request_review, pull_request_review_write, add_comment_to_pending_review, create_or_update_file,
      push_files, create_gist, update_gist]
    tier: write-irreversible
    effect: send
    arguments: {owner: target, repo: target, path: remote-path, filename: remote-path, assignees: target,
      reviewers: target}
  - names: [create_repository, create_branch, fork_repository]
    tier: write-reversible
    effect: create
    arguments: {owner: target, repo: target}
  - names: [update_pull_request_branch]
    tier: write-reversible
    effect: modify
    arguments: {owner: target, repo: target}
  - names: [merge_pull_request]
    tier: write-irreversible
    effect: modify
    arguments: {owner: target, repo: target}
  - names: [delete_file]
    tier: write-irreversible
    effect: delete
    arguments: {owner: target, repo: target, path: remote-path}
