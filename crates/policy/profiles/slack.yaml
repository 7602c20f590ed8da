# @modelcontextprotocol/server-slack and slack-mcp-server
remote: true
tools:
  - names: [slack_list_channels, slack_get_channel_history, slack_get_thread_replies, slack_get_users,
      slack_get_user_profile, channels_list, conversations_history, conversations_replies,
      conversations_search_messages]
    tier: read-internal
    effect: read
    arguments: {channel_id: target, user_id: target, thread_ts: target}
  - names: [slack_post_message, slack_reply_to_thread, conversations_add_message]
    tier: write-irreversible
    effect: send
    arguments: {channel_id: recipient, thread_ts: target, text: content, payload: content}
  - names: [slack_add_reaction]
    tier: write-reversible
    effect: modify
    arguments: {channel_id: target, timestamp: target, reaction: content}
