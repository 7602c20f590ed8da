# @playwright/mcp
browser: true
tools:
  - names: [browser_navigate, browser_navigate_back, browser_navigate_forward, browser_snapshot,
      browser_take_screenshot, browser_console_messages, browser_network_requests, browser_wait_for, browser_hover,
      browser_tabs, browser_resize, browser_close]
    tier: read-external
    effect: read
    arguments: {url: url, filename: written, ref: content}
  - names: [browser_click, browser_type, browser_fill_form, browser_press_key, browser_select_option, browser_drag,
      browser_handle_dialog, browser_file_upload]
    tier: write-irreversible
    effect: send
    arguments: {paths: read, ref: content, startRef: content, endRef: content, element: content, key: content,
      text: content}
  - names: [browser_evaluate, browser_run_code]
    tier: write-irreversible
    effect: execute
    arguments: {function: code, code: code, ref: content}
  - names: [browser_pdf_save, browser_install]
    tier: write-reversible
    effect: create
    arguments: {filename: written}
