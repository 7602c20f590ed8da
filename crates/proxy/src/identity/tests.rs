use std::path::Path;

use super::*;

fn source_of(line: &str) -> Source {
    launchers::source(&line.split('|').collect::<Vec<_>>(), Path::new("/no/project"))
}

#[test]
#[cfg(unix)]
fn the_name_source_and_version_are_found_behind_launchers() {
    for (line, name, source, version) in [
        ("npx|-y|@scope/server-files|/tmp", "server-files", "npm package @scope/server-files", None),
        ("npx|--yes|@browse/mcp@latest", "browse-mcp", "npm package @browse/mcp", None),
        ("npx|--registry|https://r.example|-p|notes@1.2.3|serve", "notes", "npm package notes", Some("1.2.3")),
        ("npm|exec|--|notes@^1.2.3", "notes", "npm package notes", None),
        ("pnpm|--silent|dlx|notes", "notes", "npm package notes", None),
        ("cmd|/c|npx.cmd|-y|notes", "notes", "npm package notes", None),
        ("env|KEY=a|bunx|notes", "notes", "npm package notes", None),
        ("bash|-lc|export A='x; y' && B=\"p q\" exec npx notes 2>/dev/null", "notes", "npm package notes", None),
        ("npx|mcp-remote|https://mcp.example/k3y", "mcp.example", "npm package mcp-remote for mcp.example", None),
        ("npx|tsx|notes/src/index.ts", "notes", "/no/project/notes/src/index.ts", None),
        ("uvx|--python|3.12|mcp-server-git|-r|.", "mcp-server-git", "Python package mcp-server-git", None),
        ("uvx|--from|Notes_Server[all]==2|notes", "notes-server", "Python package notes-server", None),
        ("uvx|--from|git+https://me:pw@git.example/a/notes.git@v2|x", "notes", "git.example/a/notes", Some("v2")),
        ("op|run|--|uvx|notes", "notes", "Python package notes", None),
        ("pipx|run|notes", "notes", "Python package notes", None),
        ("uv|--directory|/no/weather|run|forecast.py", "forecast", "/no/weather/forecast.py", None),
        ("uv|run|--with|mcp|mcp|run|notes.py", "notes", "/no/project/notes.py", None),
        ("uv|run|notes", "notes", "/no/project/notes", None),
        ("python3.12|-u|-m|mcp_server_time|-c|x", "mcp-server-time", "Python package mcp-server-time", None),
        ("python|-c|key = 'x'", "project", "/no/project", None),
        ("node|--require|a.js|./server.js|-e|x", "server", "/no/project/server.js", None),
        ("node|../notes/dist/index.js", "notes", "/no/notes/dist/index.js", None),
        ("java|-jar|/no/notes-1.4.0.jar", "notes", "/no/notes-*.jar", Some("1.4.0")),
        ("docker|run|-i|--rm|-e|KEY=a|-m|1g|--new|b|mcp/files", "files", "image mcp/files", Some("latest")),
        ("podman|run|-it|r.example:5000/a/notes:2", "notes", "image r.example:5000/a/notes", Some("2")),
        ("/no/bin/notes-server|stdio", "notes-server", "/no/bin/notes-server", None),
    ] {
        let found = source_of(line);
        assert_eq!((&*found.name(), &*found.to_string(), found.version.as_deref()), (name, source, version), "{line}");
    }
}

#[test]
fn no_command_line_causes_a_panic() {
    let words = "npx uv run docker sh -c env -- - -m = @ é : / .. python cmd /c \" ( ; npm: a@ --from ";
    let (words, mut random) = (words.split(' ').collect::<Vec<_>>(), fastrand::Rng::with_seed(7));
    for _ in 0..3000 {
        let mut word = || words[random.usize(..words.len())];
        let line: String = (0..7).flat_map(|index| [word(), if index % 3 == 2 { " " } else { "|" }]).collect();
        assert_ne!(source_of(&line).name(), "", "{line}");
    }
    assert_eq!(source_of("npx|mcp-remote|httpx:a").name(), "server");
    source_of(&"env|".repeat(100_000));
}
