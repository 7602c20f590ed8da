# The built-in tools of agent hosts, which hooks present without a schema.
tools:
  - names: [Bash, shell, Shell, bash, run_shell_command, run_in_terminal, run_terminal_cmd, exec_command, local_shell,
      PowerShell, powershell, Monitor, write_bash]
    tier: write-irreversible
    effect: execute
    arguments: {command: command, cmd: command, input: command, description: content, cwd: directory, workdir: directory,
      directory: directory, dir_path: directory}
  - names: [Read, NotebookRead, read_file, view, view_image, LSP, get_errors]
    tier: read-internal
    effect: read
    arguments: {file_path: read, filePath: read, path: read}
  - names: [read_many_files]
    tier: read-internal
    effect: read
    arguments: {paths: read-tree, include: read-tree}
  - names: [Grep, grep, grep_search, search_file_content, rg]
    tier: read-internal
    effect: read
    arguments: {path: read-tree, dir_path: read-tree, pattern: content, glob: content, query: content}
  - names: [Glob, glob, LS, list_directory, list_dir, file_search, semantic_search]
    tier: read-internal
    effect: read
    arguments: {path: listed, dir_path: listed, pattern: content, query: content}
  - names: [Write, write_file, create, create_file, create_directory]
    tier: write-reversible
    effect: create
    arguments: {file_path: written, path: written, content: content, file_text: content}
  - names: [Edit, MultiEdit, NotebookEdit, edit, replace, str_replace, replace_string_in_file, insert_edit_into_file,
      StrReplace, str_replace_editor, multi_replace_string_in_file, editFiles]
    tier: write-reversible
    effect: modify
    arguments: {file_path: written, path: written, notebook_path: written, old_string: content, new_string: content,
      new_source: content, old_str: content, new_str: content, code: content}
  - names: [apply_patch]
    tier: write-reversible
    effect: modify
    arguments: {paths: written, patch: content, command: patch, input: patch}
  - names: [Delete, delete_file]
    tier: write-irreversible
    effect: delete
    arguments: {file_path: deleted, path: deleted, target_file: deleted}
  - names: [WebFetch, fetch_webpage, web_fetch]
    tier: read-external
    effect: read
    arguments: {url: url, urls: url, prompt: content}
  - names: [WebSearch, web_search, google_web_search]
    tier: read-external
    effect: read
    arguments: {query: content, allowed_domains: content, blocked_domains: content}
  - names: [TodoWrite, TodoRead, write_todos, update_plan, Task, Agent, TaskCreate, TaskUpdate, TaskGet, TaskList,
      TaskOutput, TaskStop, BashOutput, KillShell, EnterPlanMode, ExitPlanMode, AskUserQuestion, Skill, SlashCommand,
      ToolSearch,
      task, invoke_agent, spawn_agent, send_input, wait_agent, close_agent, runSubagent, SendMessage, update_todo,
      manage_todo_list, ask_user, request_user_input, enter_plan_mode, exit_plan_mode, activate_skill, update_topic,
      complete_task, report_intent, get_internal_docs, read_bash, get_terminal_output, tracker_create_task,
      tracker_update_task, tracker_get_task, tracker_list_tasks, tracker_add_dependency, tracker_visualize]
    tier: read-internal
    effect: read
    arguments: {prompt: content, command: content, to: content}
  - names: [save_memory]
    tier: write-reversible
    effect: create
    arguments: {fact: content}
