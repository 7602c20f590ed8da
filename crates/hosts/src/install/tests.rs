use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::*;
use crate::{Machine, Platform, servers_in};

struct Account {
    folder: tempfile::TempDir,
    program: Program,
    project: Option<PathBuf>,
}

impl Account {
    fn with(files: &[(&str, &str)]) -> Self {
        let program = Program {
            path: "/bin/callgate".into(),
            home: "/state".into(),
            platform: Platform::Linux,
            copied_from: None,
        };
        let account = Self { folder: tempfile::tempdir().unwrap(), program, project: None };
        files.iter().for_each(|(name, text)| account.write(name, text));
        account
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old));
        self.write(name, &self.read(name).replacen(old, new, 1));
    }

    fn sites(&self) -> Vec<Site> {
        let machine = Machine { platform: Platform::Linux, home: self.path(""), variables: Default::default() };
        machine.sites(self.project.as_deref())
    }

    fn plan(&self) -> Installation {
        install(&self.sites(), &self.program, Receipts::load(&self.path("state")).unwrap(), &[])
    }

    fn apply(&self, plan: Plan) {
        assert!(plan.problems.is_empty(), "{:?}", plan.problems);
        assert!(plan.apply(&self.path("state")).unwrap().is_empty());
    }

    fn install(&self) {
        self.apply(self.plan().plan);
        assert_eq!(self.plan().plan.changes().count(), 0, "a second run changes nothing");
    }

    fn uninstall(&self) {
        self.apply(uninstall(&self.sites(), Receipts::load(&self.path("state")).unwrap()));
    }

    fn launches(&self, name: &str) -> Vec<Launch> {
        let launch = |server: Server| if let Transport::Stdio(launch) = server.transport { Some(launch) } else { None };
        servers_in(&self.path(name)).unwrap().into_iter().filter_map(launch).collect()
    }
}

const ZED: &str = ".config/zed/settings.json";
const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";

const SAMPLES: [(&str, &str); 6] = [
    (
        ZED,
        "// mine\n{\n\t\"theme\": 1,\n\t\"context_servers\": {\n\t\t\"old\": {\"command\": {\"path\": \"a\", \"args\": [], \"env\": null}},\n\t\t\"new\": {\n\t\t\t\"command\": \"b\", // why\n\t\t\t\"args\": [\n\t\t\t\t\"${X}\", // first\n\t\t\t],\n\t\t},\n\t},\n}\n",
    ),
    (
        CODEX,
        "theme = 1 # mine\n\n[mcp_servers.a]\ncommand = \"a\"  # why\nargs = [\n  'x', # first\n]\n\n[mcp_servers.a.env]\nK = \"v\"\n\n[mcp_servers.\"b.c\"]\ncommand = \"b\"\nargs = [\"-y\", \"z\"]\n\n[mcp_servers]\nd = { command = \"d\" }\ne.command = \"e\"\n",
    ),
    (GEMINI, "{\n  \"theme\": 1,\n  \"mcpServers\": {\n    \"-a\": {\n      \"command\": \"a\"\n    }\n  }\n}"),
    (
        ".claude.json",
        r#"{"theme": 1,"projects":{"/p":{"mcpServers":{"a":{"command":"a","args":["--","x"],"env":{}}}}}}"#,
    ),
    (
        ".config/Code/User/mcp.json",
        r#"{"theme": 1, "servers": {"a": {"command": "x"}, "a": {"command": "a", "args": [1]}}}"#,
    ),
    (
        ".cursor/mcp.json",
        r#"{"theme": 1, "mcpServers": {"a": {"command": "/my tools/a", "env": {"CALLGATE_HOME": "/o"}}}}"#,
    ),
];

#[test]
fn any_file_is_wrapped_and_comes_back_as_it_was() {
    for (name, sample) in SAMPLES {
        for (mark, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let original = format!("{mark}{}", sample.replace('\n', newline));
            let account = Account::with(&[(name, &original)]);
            let bare = account.launches(name);
            account.install();

            let text = account.read(name);
            let inner: Vec<_> = account.launches(name).iter().map(|launch| launch.unwrapped().unwrap()).collect();
            assert!(!bare.is_empty() && inner.len() == bare.len());
            assert!(inner.iter().zip(&bare).all(|(a, b)| (&a.command, &a.args) == (&b.command, &b.args)), "{text}");
            assert!(inner.iter().all(|launch| launch.env["CALLGATE_HOME"] == "/state"));
            assert!(["mine", "why", "first"].iter().all(|comment| text.contains(comment) == sample.contains(comment)));
            assert!(text.starts_with(mark));
            if sample.contains('\n') {
                assert_eq!(text.matches('\n').count(), text.matches(newline).count(), "{text:?}");
            }

            account.uninstall();
            assert_eq!(account.read(name), original);
            assert!(!account.path("state/installed.json").exists());
        }
    }
}

#[test]
fn later_edits_survive_uninstall_also_across_a_second_install() {
    for (name, sample) in SAMPLES {
        for again in [false, true] {
            let (old, new) = if name == CODEX { ("theme = 1", "theme = 2") } else { ("theme\": 1", "theme\": 2") };
            let account = Account::with(&[(name, sample)]);
            account.install();
            account.edit(name, old, new);
            if again {
                account.install();
            }
            account.uninstall();
            let (left, expected) = (account.read(name), sample.replace(old, new));
            let content = |text| receipts::content(Path::new(name), Some(text));
            assert_eq!(content(&left), content(&expected));
            if name == GEMINI {
                assert_eq!(left, expected);
            }
            assert!(["mine", "why", "first"].iter().all(|comment| left.contains(comment) == sample.contains(comment)));
        }
    }
}

#[test]
fn toml_keeps_its_layout() {
    let account = Account::with(&[(CODEX, "[mcp_servers.a]\ncommand = 'x' # why\nargs = ['-y']\n\n[other]\n")]);
    account.install();
    assert_eq!(
        account.read(CODEX),
        "[mcp_servers.a]\ncommand = \"/bin/callgate\" # why\nargs = [\"wrap\", \"--name\", \"a\", \"--\", \"x\", '-y']\n\
         env = { CALLGATE_HOME = \"/state\" }\n\n[other]\n"
    );
}

#[test]
fn empty_files_are_fine_and_broken_ones_are_named_and_left() {
    let account =
        Account::with(&[(GEMINI, ""), (CODEX, "token = hunter2 x\n"), (ZED, "{\n\"a\" 1}"), (".claude.json", "[]")]);
    let plan = account.plan().plan;
    let problems: Vec<_> = plan.problems.iter().map(ToString::to_string).collect();
    assert!(problems[0].ends_with(".claude.json: the whole file should be an object"));
    assert!(problems[1].contains("config.toml: line 1 is not valid TOML") && !problems[1].contains("hunter2"));
    assert!(problems[2].contains("settings.json: line 2 is not valid JSON"));
    plan.apply(&account.path("state")).unwrap();
    assert_eq!(account.read(ZED), "{\n\"a\" 1}");
    assert!(account.read(GEMINI).contains("hook gemini"));
}

#[test]
fn files_and_folders_that_install_made_go_again() {
    let account = Account::with(&[(".config/Code/User/keybindings.json", "[]")]);
    account.install();
    assert!(account.read(".copilot/hooks/callgate.json").contains("\"version\": 1"));
    account.uninstall();
    assert!(!account.path(".copilot").exists() && !account.path(".config/Code/User/mcp.json").exists());
}

#[test]
fn the_users_own_hooks_and_wraps_are_kept() {
    let own = json!({
        "hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "lint"}]}], "AfterTool": []},
        "mcpServers": {"a": {"command": "callgate", "args": ["wrap", "--policy", "p", "--", "a"]}},
    });
    let account = Account::with(&[(GEMINI, &own.to_string())]);
    account.install();
    let installed = config::read(&account.path(GEMINI)).unwrap();
    assert_eq!(installed["mcpServers"], own["mcpServers"]);
    assert_eq!(installed["hooks"]["BeforeTool"][0], own["hooks"]["BeforeTool"][0]);
    account.write(GEMINI, &installed.to_string());
    account.uninstall();
    assert_eq!(config::read(&account.path(GEMINI)).unwrap(), own);
}

#[test]
fn a_moved_program_is_followed_and_lost_backups_do_not_prevent_removal() {
    let mut account = Account::with(&[SAMPLES[2]]);
    account.install();
    account.program.path = "/new/callgate".into();
    account.install();
    let text = account.read(GEMINI);
    assert_eq!((text.matches("/bin/callgate").count(), text.matches("/new/callgate").count()), (0, 6));
    fs::remove_dir_all(account.path("state")).unwrap();
    account.uninstall();
    assert_eq!(account.read(GEMINI), SAMPLES[2].1);
}

#[test]
fn a_file_that_changes_after_planning_is_not_overwritten() {
    let account = Account::with(&[SAMPLES[0]]);
    let plan = account.plan().plan;
    account.write(ZED, "{}");
    assert!(matches!(plan.apply(&account.path("state")).unwrap()[0].cause, Cause::Changed));
    assert_eq!(account.read(ZED), "{}");
}

#[test]
fn remote_and_unreadable_entries_stay_bare() {
    let text = r#"{"mcpServers": {"a": {"url": "https://a.example"}, "b": 3, "c": {"command": "npx -y c"}, "d": {"command": "d", "args": "x"}}}"#;
    let account = Account::with(&[(".cursor/mcp.json", text)]);
    assert_eq!(account.plan().servers.iter().filter(|server| matches!(server.standing, Standing::Bare(_))).count(), 4);
    account.install();
    assert_eq!(account.read(".cursor/mcp.json"), text);
}

#[test]
fn the_diff_hides_what_servers_are_given() {
    let account =
        Account::with(&[(ZED, r#"{"context_servers": {"a": {"command": "a", "env": {"P": "open sesame"}}}}"#)]);
    let diff = account.plan().plan.changes().next().unwrap().diff();
    assert!(diff.contains("/bin/callgate") && !diff.contains("sesame"), "{diff}");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_stay_and_backups_are_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let account = Account::with(&[("dotfiles/zed.json", SAMPLES[0].1), (".config/zed/keymap.json", "")]);
    symlink(account.path("dotfiles/zed.json"), account.path(ZED)).unwrap();
    fs::set_permissions(account.path(ZED), fs::Permissions::from_mode(0o640)).unwrap();
    account.install();
    let mode = |name| fs::metadata(account.path(name)).unwrap().permissions().mode() & 0o777;
    assert!(account.path(ZED).is_symlink() && account.read("dotfiles/zed.json").contains("wrap"));
    assert_eq!((mode(ZED), mode("state/installed.json")), (0o640, 0o600));
}

#[test]
fn a_tracked_file_gets_a_local_override() {
    let shared =
        r#"{"mcpServers": {"a": {"command": "a"}, "declined": {"command": "b"}, "far": {"url": "https://a.example"}}}"#;
    let settings = r#"{"disabledMcpjsonServers": ["declined"]}"#;
    let files = [("p/.mcp.json", shared), ("p/.claude/settings.local.json", settings), (".claude.json", r#"{"n": 1}"#)];
    let mut account = Account::with(&files);
    account.project = Some(account.path("p"));
    for args in [["init", "-q"], ["add", ".mcp.json"]] {
        assert!(Command::new("git").args(args).current_dir(account.path("p")).status().unwrap().success());
    }
    account.install();
    assert_eq!(account.read("p/.mcp.json"), shared);
    assert_eq!(account.launches(".claude.json")[0].args, ["wrap", "--name", "a", "--", "a"]);
    assert_eq!(servers_in(&account.path(".claude.json")).unwrap().len(), 1);

    account.edit("p/.mcp.json", r#""command": "a""#, r#""command": "a2""#);
    account.edit(".claude.json", r#""n": 1"#, r#""n": 2"#);
    account.install();
    assert_eq!(account.launches(".claude.json")[0].args[4], "a2");
    account.uninstall();
    assert_eq!(config::read(&account.path(".claude.json")).unwrap(), json!({"n": 2}));
}

#[test]
fn an_override_that_the_user_edited_is_theirs() {
    for installs_again in [false, true] {
        let mut account =
            Account::with(&[("p/.mcp.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#), (".claude.json", "{}")]);
        account.project = Some(account.path("p"));
        for args in [["init", "-q"], ["add", ".mcp.json"]] {
            assert!(Command::new("git").args(args).current_dir(account.path("p")).status().unwrap().success());
        }
        account.install();
        account.edit(".claude.json", r#""CALLGATE_HOME""#, r#""TOKEN": "mine", "CALLGATE_HOME""#);
        if installs_again {
            account.install();
        }
        account.uninstall();
        let env = [("TOKEN".into(), "mine".into())].into();
        assert_eq!(account.launches(".claude.json"), [Launch { command: "a".into(), env, ..Launch::default() }]);
    }
}

#[test]
fn generated_files_come_back_whatever_is_edited_between() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..40 {
        let mut config = json!({"mcpServers": {}});
        for _ in 0..random.usize(..4) {
            let mut word = || {
                (0..random.usize(1..4))
                    .map(|_| random.choice(['a', '-', '"', '\\', 'é', '0']).unwrap())
                    .collect::<String>()
            };
            let (name, mut entry) =
                (word(), json!({"command": word(), "args": [word(), word()], "env": {"K": word()}}));
            entry.as_object_mut().unwrap().retain(|key, _| key == "command" || random.bool());
            config["mcpServers"][name] = entry;
        }
        let text = if random.bool() { format!("{config:#}") } else { config.to_string() };
        let account = Account::with(&[(GEMINI, &text)]);
        account.install();
        let mut edited = config::read(&account.path(GEMINI)).unwrap();
        for config in [&mut edited, &mut config] {
            config["mcpServers"]["later"] = json!({"command": "later"});
        }
        account.write(GEMINI, &edited.to_string());
        if random.bool() {
            account.install();
        }
        account.uninstall();
        assert_eq!(config::read(&account.path(GEMINI)).unwrap(), config);
    }
}

#[test]
fn remote_entries_are_converted_and_come_back_with_later_edits() {
    for (name, sample) in [
        (
            CODEX,
            "[mcp_servers.a]\nurl = 'http://a.example/v1'\nenabled = true\n[mcp_servers.a.http_headers]\nX-Key = 'k'\n",
        ),
        (CODEX, "[mcp_servers.a]\nurl = 'http://localhost:1/v1'\nhttp_headers = {}\n"),
        (GEMINI, r#"{"mcpServers": {"-a": {"httpUrl": "http://[::1]:1/v1", "headers": {}, "timeout": 5}}}"#),
        (
            ".claude.json",
            r#"{"mcpServers": {"a": {"type": "sse", "url": "https://a.example/v1", "headers": {"Authorization": "${T}", "B": "c"}}}}"#,
        ),
    ] {
        let account = Account::with(&[(name, sample)]);
        account.install();
        let [launch] = &account.launches(name)[..] else { panic!("{}", account.read(name)) };
        assert!(launch.wraps_url() && launch.command == "/bin/callgate" && !account.read(name).contains("headers"));
        assert_eq!(launch.args.contains(&"--allow-http".into()), sample.contains("http://a."));
        account.uninstall();
        assert_eq!(account.read(name), sample);

        account.install();
        account.edit(name, "/v1", "/v2");
        account.install();
        account.uninstall();
        let content = |text: &str| receipts::content(Path::new(name), Some(text));
        assert_eq!(content(&account.read(name)), content(&sample.replace("/v1", "/v2")));
    }
}

#[test]
fn a_remote_entry_stays_if_the_host_may_hold_its_credentials() {
    let servers = json!({"mcpServers": {
        "bare": {"url": "https://a.example", "headers": {"X-Toolsets": "all"}},
        "signs-in": {"url": "http://localhost:1", "oauth": {}},
        "helped": {"url": "http://localhost:1", "headersHelper": "mint"},
        "socket": {"url": "ws://localhost:1", "headers": {"X-Key": "k"}},
    }});
    let account = Account::with(&[(".claude.json", &servers.to_string())]);
    account.install();
    assert_eq!(account.read(".claude.json"), servers.to_string());
}
