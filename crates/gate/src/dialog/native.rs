//! The system's own dialog programs.
//!
//! Text reaches each as data, never as script or markup. Only a printed label counts as a yes, so a program that
//! fails, or a window that is closed, agrees to nothing.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use callgate_engine::text::excerpt;

const TITLE: &str = "Callgate";
const LATER: &str = "Later";
/// How often an open dialog looks whether its question still stands.
const POLL: Duration = Duration::from_millis(200);
/// A dialog that nobody answers makes way for the next.
const LONGEST_SHOWING: Duration = Duration::from_hours(1);
/// Not PATH: whoever can put a program on it could answer for the person.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/bin", "/bin", "/run/current-system/sw/bin"];
/// What a dialog that cannot scroll has room for.
const MOST_LINES: usize = 36;
const MOST_CHARACTERS: usize = 2400;

const APPLESCRIPT: &str = "on run argv
    activate
    display dialog (item 1 of argv) with title (item 2 of argv) buttons (items 3 thru 5 of argv) \
        default button 3 cancel button 1 with icon caution
    return button returned of result
end run";
const POWERSHELL: &str = "Add-Type -AssemblyName System.Windows.Forms; \
    $answer = [Windows.Forms.MessageBox]::Show($env:CALLGATE_TEXT, 'Callgate', 'YesNoCancel', 'Warning', 'Button2', \
    'DefaultDesktopOnly'); if ($answer -eq 'Yes') { $env:CALLGATE_AGREE } elseif ($answer -eq 'No') { $env:CALLGATE_REFUSE }";

/// A question with the labels of its two answers. `text` starts with words of our own, so it is never an option.
pub(super) struct Prompt {
    pub(super) text: String,
    pub(super) refuse: &'static str,
    pub(super) agree: &'static str,
}

pub(super) enum Native {
    Zenity(PathBuf),
    Kdialog(PathBuf),
    Osascript,
    PowerShell(PathBuf),
}

impl Native {
    /// `None` where there is no screen of the user's, or no program to ask with.
    pub(super) fn find() -> Option<Self> {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        if cfg!(any(target_os = "macos", windows)) && (is_set("SSH_CONNECTION") || is_set("CI")) {
            return None;
        }
        if cfg!(target_os = "macos") {
            return Some(Self::Osascript);
        }
        if cfg!(windows) {
            let system = PathBuf::from(env::var_os("SystemRoot")?);
            return Some(Self::PowerShell(system.join(r"System32\WindowsPowerShell\v1.0\powershell.exe")));
        }
        if !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY") {
            return None;
        }
        let program =
            |name| SYSTEM_FOLDERS.iter().map(|folder| Path::new(folder).join(name)).find(|path| path.is_file());
        program("zenity").map(Self::Zenity).or_else(|| program("kdialog").map(Self::Kdialog))
    }

    /// Whether the person agrees, if they answer while the question `is_open`.
    pub(super) fn show(&self, prompt: &Prompt, is_open: impl Fn() -> bool) -> io::Result<Option<bool>> {
        let mut process = self.command(prompt)?.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let started = Instant::now();
        while process.try_wait()?.is_none() {
            if !is_open() || started.elapsed() > LONGEST_SHOWING {
                return process.kill().and_then(|()| process.wait()).map(|_| None);
            }
            thread::sleep(POLL);
        }
        let mut label = String::new();
        process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.read_to_string(&mut label)?;
        // Zenity prints no label for its default button.
        let is_refused =
            label.trim() == prompt.refuse || (matches!(self, Self::Zenity(_)) && process.wait()?.success());
        Ok(if label.trim() == prompt.agree { Some(true) } else { is_refused.then_some(false) })
    }

    fn command(&self, prompt: &Prompt) -> io::Result<Command> {
        let Prompt { text, refuse, agree } = prompt;
        let mut command = Command::new(match self {
            Self::Zenity(program) | Self::Kdialog(program) | Self::PowerShell(program) => program.as_path(),
            Self::Osascript => Path::new("/usr/bin/osascript"),
        });
        command.stdin(Stdio::null());
        match self {
            Self::Zenity(_) => {
                let mut input = tempfile::tempfile()?;
                input.write_all(text.as_bytes()).and_then(|()| input.rewind())?;
                command.args(["--text-info", "--width=680", "--height=440", "--title", TITLE]).stdin(input);
                command.args(["--ok-label", refuse, "--cancel-label", LATER, "--extra-button", agree]);
            }
            Self::Kdialog(_) => {
                command.args(["--title", TITLE, "--default", refuse, "--menu", &as_html(&shortened(text))]);
                command.args([refuse, refuse, agree, agree]);
            }
            Self::Osascript => drop(command.args(["-e", APPLESCRIPT, &shortened(text), TITLE, LATER, agree, refuse])),
            Self::PowerShell(_) => {
                command.args(["-NoProfile", "-NonInteractive", "-WindowStyle", "Hidden", "-Command", POWERSHELL]);
                command.env("CALLGATE_TEXT", format!("{}\n\nYes: {agree}. No: {refuse}.", shortened(text)));
                command.env("CALLGATE_AGREE", agree).env("CALLGATE_REFUSE", refuse);
            }
        }
        Ok(command)
    }
}

/// As much of `text` as fits, and a warning if that is not all.
fn shortened(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').take(MOST_LINES).collect();
    match excerpt(&lines.join("\n"), MOST_CHARACTERS) {
        whole if whole == text => text.into(),
        part => format!("{part}\n\nThis is not all of it. `callgate approvals` and `callgate pin` show everything."),
    }
}

/// KDialog takes its text for markup if it looks like it, and reads backslashes as escapes.
fn as_html(text: &str) -> String {
    let escape = |character: char| match character {
        '\n' => "<br>".into(),
        '<' | '>' | '&' | '\\' => format!("&#{};", u32::from(character)),
        other => other.to_string(),
    };
    format!("<qt>{}</qt>", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_is_never_script_or_markup() {
        let text = r#"Allow? "; $(x) <b>\n"#;
        let prompt = Prompt { text: text.into(), refuse: "Refuse", agree: "Allow" };
        let mentions = |native: Native| -> Vec<String> {
            let command = native.command(&prompt).unwrap();
            command
                .get_args()
                .map(|word| word.to_string_lossy().into_owned())
                .filter(|word| word.contains("$(x)"))
                .collect()
        };
        assert_eq!(mentions(Native::Osascript), [text]);
        assert_eq!(mentions(Native::Kdialog("k".into())), [r#"<qt>Allow? "; $(x) &#60;b&#62;&#92;n</qt>"#]);
        assert!(mentions(Native::PowerShell("p".into())).is_empty() && mentions(Native::Zenity("z".into())).is_empty());
    }

    #[test]
    fn text_that_does_not_fit_says_so() {
        assert_eq!(shortened("a\nb"), "a\nb");
        for long in ["a\n".repeat(100), "é".repeat(9000)] {
            assert!(shortened(&long).ends_with("show everything."));
        }
    }
}
