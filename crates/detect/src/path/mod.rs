//! File paths as arguments spell them.
//!
//! Paths are text with `/` between components. Nothing here touches a file system.

mod places;

use percent_encoding::percent_decode_str;
pub use places::{Place, Protection, enclosed_protection, enclosed_store, places, protection, upset_by_writing};

/// `written` as an absolute path, with `file:`, `~` and `$HOME` expanded.
///
/// `..` stays, because its meaning depends on symlinks.
pub fn absolute(written: &str, home: &str, directory: &str) -> String {
    if let Some(path) = of_file_url(written) {
        return path;
    }
    let (first, rest) = written.split_at(written.find('/').unwrap_or(written.len()));
    match first {
        "" if !rest.is_empty() => written.into(),
        "~" | "$HOME" | "${HOME}" | "%USERPROFILE%" => format!("{home}{rest}"),
        "~root" => format!("/root{rest}"),
        _ if has_drive(first) => written.replace('\\', "/"),
        _ => match first
            .strip_prefix('~')
            .filter(|user| user.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit()))
        {
            Some(user) if home.rsplit('/').next() == Some(user) => format!("{home}{rest}"),
            Some(user) => format!("/home/{user}{rest}"),
            None => format!("{}/{written}", directory.trim_end_matches('/')),
        },
    }
}

/// The path in a `file:` URL.
pub fn of_file_url(written: &str) -> Option<String> {
    let text = written.trim_start();
    let rest = text.get(..5).filter(|scheme| scheme.eq_ignore_ascii_case("file:")).map(|_| &text[5..])?;
    let url = url::Url::parse(text).ok();
    let path = percent_decode_str(url.as_ref().map_or(rest, url::Url::path)).decode_utf8_lossy();
    Some(if path.starts_with('/') { path.into() } else { format!("/{path}") })
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// An absolute path without `.`, `..` and repeated or final slashes, as if it held no symlink.
pub fn normalise(path: &str) -> String {
    let mut clean = String::with_capacity(path.len());
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." => clean.truncate(clean.rfind('/').unwrap_or(clean.len())),
            drive if clean.is_empty() && !path.starts_with('/') && has_drive(drive) => clean.push_str(drive),
            name => clean.extend(["/", name]),
        }
    }
    if clean.is_empty() { "/".into() } else { clean }
}

/// The part of `path` below `folder`, comparing whole components; empty if they are the same.
pub fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether `path` is `folder` or lies below it.
pub fn is_within(path: &str, folder: &str) -> bool {
    below(path, folder).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_become_absolute() {
        for (written, wanted) in [
            ("a/../b", "/work/b"),
            ("", "/work"),
            ("~", "/home/ada"),
            ("~ada/x", "/home/ada/x"),
            ("~bob/x", "/home/bob/x"),
            ("~$draft.docx", "/work/~$draft.docx"),
            ("${HOME}//x/", "/home/ada/x"),
            ("FILE://localhost/a%20b/%2e%2e/c", "/c"),
            ("/../../etc", "/etc"),
            ("C:\\Users\\..\\x", "C:/x"),
        ] {
            assert_eq!(normalise(&absolute(written, "/home/ada", "/work")), wanted, "{written}");
        }
    }

    #[test]
    fn containment_compares_whole_components() {
        assert!(is_within("/work/app", "/work/app") && is_within("/work/app/x", "/work/app/") && is_within("/x", "/"));
        assert!(!is_within("/work/app-secrets", "/work/app"));
    }

    #[test]
    fn normalising_twice_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let path: String =
                (0..random.usize(..9)).map(|_| ["/", ".", "..", "é", "~", "file:"][random.usize(..6)]).collect();
            let clean = normalise(&absolute(&path, "/h", "/w"));
            assert_eq!(normalise(&clean), clean);
            assert!(clean.starts_with('/') && !clean.split('/').any(|component| component == ".."), "{path}");
        }
    }
}
