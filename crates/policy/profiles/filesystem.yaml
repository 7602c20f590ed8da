# @modelcontextprotocol/server-filesystem
tools:
  - names: [read_file, read_text_file, read_media_file, read_multiple_files]
    tier: read-internal
    effect: read
    arguments: {path: read, paths: read}
  - names: [list_directory, list_directory_with_sizes, directory_tree, search_files, get_file_info,
      list_allowed_directories]
    tier: read-internal
    effect: read
    arguments: {path: listed, pattern: content}
  - names: [write_file, create_directory]
    tier: write-reversible
    effect: create
    arguments: {path: written, content: content}
  - names: [edit_file]
    tier: write-reversible
    effect: modify
    arguments: {path: written}
  - names: [move_file]
    tier: write-reversible
    effect: modify
    arguments: {source: moved, destination: written}
