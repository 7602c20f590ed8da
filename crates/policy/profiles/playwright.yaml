# @playwright/mcp: its default tools, and those of `--caps` that inference would misplace.
# `target` (`ref` in older versions) points at an element of the page.
browser: true
tools:
  - names: [browser_navigate, browser_navigate_back, browser_navigate_forward, browser_snapshot, browser_find,
      browser_take_screenshot, browser_console_messages, browser_network_requests, browser_network_request,
      browser_wait_for, browser_hover, browser_tabs, browser_resize, browser_emulate_media, browser_close,
      browser_mouse_move_xy, browser_mouse_wheel, browser_highlight, browser_hide_highlight, browser_generate_locator,
      browser_verify_element_visible, browser_verify_text_visible, browser_verify_list_visible, browser_verify_value]
    tier: read-external
    effect: read
    arguments: {url: url, filename: written, target: content, ref: content, element: content}
  - names: [browser_click, browser_type, browser_fill_form, browser_press_key, browser_select_option, browser_drag,
      browser_drop, browser_handle_dialog, browser_file_upload, browser_mouse_click_xy, browser_mouse_drag_xy,
      browser_mouse_down, browser_mouse_up]
    tier: write-irreversible
    effect: send
    arguments: {paths: read, target: content, startTarget: content, endTarget: content, ref: content,
      startRef: content, endRef: content, element: content, key: content, text: content}
  - names: [browser_evaluate]
    tier: write-irreversible
    effect: execute
    arguments: {function: code, filename: written, target: content, ref: content}
  - names: [browser_run_code, browser_run_code_unsafe]
    tier: write-irreversible
    effect: execute
    arguments: {code: code, filename: read}
  - names: [browser_route]
    tier: write-irreversible
    effect: send
    arguments: {upstream: url, bodyFile: read, pattern: content}
  - names: [browser_pdf_save, browser_storage_state, browser_start_video, browser_install]
    tier: write-reversible
    effect: create
    arguments: {filename: written}
  - names: [browser_set_storage_state]
    tier: write-reversible
    effect: modify
    arguments: {filename: read}
  - names: [browser_cookie_list, browser_cookie_get, browser_localstorage_get, browser_sessionstorage_get]
    tier: read-internal
    effect: read
    arguments: {domain: content, path: content, key: content}
  - names: [browser_cookie_set, browser_cookie_delete, browser_cookie_clear, browser_localstorage_set,
      browser_localstorage_delete, browser_localstorage_clear, browser_sessionstorage_set,
      browser_sessionstorage_delete, browser_sessionstorage_clear]
    tier: write-reversible
    effect: modify
    arguments: {path: content, key: content}
