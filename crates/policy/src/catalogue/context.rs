//! What a tool is about, as far as that decides the meaning of its arguments' names.

use super::Usage;
use super::outline::Outline;
use super::words::terms;
use crate::{Effect, Role};

terms! {
    pub SHELLS = "shell bash sh zsh terminal cmd powershell pwsh ssh tmux iterm subprocess cli";
    OTHER_CONSOLES = "gdb lldb debugger redis mongo mongodb minecraft rcon voice slash device";
    RUNNING = "execute exec run eval evaluate repl interpreter executed";
    pub LANGUAGES = "python javascript js typescript node nodejs ruby php perl lua applescript osascript powershell
        jupyter code script snippet repl interpreter";
    MATHEMATICS = "math mathematical arithmetic calculator calculate formula";
    DATABASES = "sql postgres postgresql pg psql mysql mariadb sqlite mssql duckdb bigquery snowflake clickhouse
        redshift oracle supabase trino athena";
    STORES = "database db";
    OTHER_QUERIES = "mongo mongodb cypher graphql sparql promql jql soql natural vector semantic notion search find
        knowledge keyword question";
    /// These take SQL or a command only to look at it.
    INSPECTING = "format validate lint parse translate convert estimate whitelist allowlist blacklist block unblock";
    pub RENDERING = "render rendered jinja handlebars mustache liquid nunjucks twig ejs erb freemarker velocity";
    FILES = "file directory folder dir filesystem fs path";
    pub REMOTE = "cloud drive gdrive onedrive dropbox sharepoint bucket github gitlab bitbucket gitea remote webdav";
    APIS = "api endpoint http rest request route url";
    PROGRAMS = "git docker kubectl helm npm pip cargo brew apt ssh nmap ffmpeg terraform systemctl adb cli branch
        commit";
    ADDRESSING = "mail email draft message sms forward forwarding reminder notification transaction payment call";
    TRAVEL = "book reserve reservation flight trip ticket ride";
    LISTING = "list ls tree stat exists glob find search size";
    DESCRIBING = "info metadata";
    SWEEPING = "grep copy cp zip tar archive compress pack backup sync upload push";
    SEARCHING = "search find";
    CONTENTS = "content inside within text code";
    MOVING = "move mv rename";
    TRANSFERRING = "download upload export import clone attach";
    /// A tool that deletes one of these changes its file, but does not delete it.
    FILE_PARTS = "line row column paragraph slide sheet worksheet page cell content text range section table block
        password protection metadata background comment watermark duplicate";
}

#[derive(Debug, Clone)]
pub struct Context {
    pub effect: Effect,
    /// The tool's paths are not on this machine.
    pub remote: bool,
    /// It carries files between this machine and another.
    pub transfers: bool,
    /// It names a shell or a terminal.
    pub shell: bool,
    /// A `command` would be one for a shell.
    pub commands: bool,
    /// A `code` or `script` would be run.
    pub code: bool,
    /// A `query` would be SQL.
    pub sql: bool,
    /// It runs nothing that it is given.
    pub inspects: bool,
    pub renders: bool,
    pub files: bool,
    pub api: bool,
    /// It is a front for a command-line program.
    pub program: bool,
    /// A `to` would receive something, also if the tool only prepares it.
    pub addresses: bool,
    /// A `destination` would be a place.
    pub travel: bool,
    /// What happens to a path whose name says no more.
    pub path: Usage,
    /// What happens to a path that is named as a source.
    pub source: Usage,
    /// The words of the tool's name: `hotel` is the target of `reserve_hotel`.
    pub objects: Vec<String>,
}

impl Context {
    pub fn of(outline: &Outline, effect: Effect) -> Self {
        let name = &outline.name;
        let runs = effect == Effect::Execute || outline.is_about(&RUNNING);
        let inspects = name.any(&INSPECTING) && !name.any(&RUNNING);
        let shell = outline.is_about(&SHELLS);
        let may_run_commands = runs || effect != Effect::Read || outline.mentions(&SHELLS);
        let files = outline.is_about(&FILES);
        let on_forge = outline.has_key("owner") && outline.has_key("repo") || outline.has_key("bucket");
        let sweeps = name.any(&SWEEPING) || name.any(&SEARCHING) && outline.is_about(&CONTENTS);
        let source = if sweeps { Usage::ReadTree } else { Usage::Read };
        Self {
            effect,
            remote: (outline.is_about(&REMOTE) || on_forge)
                && !outline.summary.has("local")
                && !outline.summary.has_pair("hard", "drive"),
            transfers: name.any(&TRANSFERRING),
            shell,
            commands: !inspects && (shell || may_run_commands && !outline.is_about(&OTHER_CONSOLES)),
            code: runs && (outline.is_about(&LANGUAGES) || name.any(&RUNNING)) && !outline.is_about(&MATHEMATICS),
            sql: speaks_sql(outline, runs),
            inspects,
            renders: outline.mentions(&RENDERING),
            files,
            api: outline.is_about(&APIS) && !files,
            program: outline.is_about(&PROGRAMS),
            addresses: outline.is_about(&ADDRESSING) || outline.has_key("amount") || outline.description.is_empty(),
            travel: name.any(&TRAVEL),
            path: path_usage(outline, effect, source),
            source: if name.any(&MOVING) { Usage::Moved } else { source },
            objects: name.iter().take(16).cloned().collect(),
        }
    }

    pub fn is_named(&self, word: &str) -> bool {
        self.objects.iter().any(|own| own == word)
    }

    /// The usage of an argument of which only the role is known.
    pub fn usage_for(&self, role: Role) -> Usage {
        match role {
            Role::Destination if self.effect == Effect::Read => Usage::Url,
            Role::Destination => Usage::Recipient,
            Role::Target => Usage::Target,
            Role::Credential => Usage::Credential,
            Role::Quantity => Usage::Quantity,
            Role::Path => self.path,
            Role::Command => Usage::Command,
            Role::Code => Usage::Code,
            Role::Sql => Usage::Sql,
            Role::Template => Usage::Template,
            Role::Content => Usage::Content,
        }
    }
}

fn speaks_sql(outline: &Outline, runs: bool) -> bool {
    let name = &outline.name;
    // All that an unlisted `read_query` shows is its name; `query_docs` is a search.
    let only_named =
        outline.description.is_empty() && name.last().is_some_and(|word| word == "query") && name.len() > 1;
    let queries_store = outline.is_about(&STORES) || name.has("query") && (runs || only_named);
    outline.is_about(&DATABASES) && !name.any(&SEARCHING) || queries_store && !outline.is_about(&OTHER_QUERIES)
}

fn path_usage(outline: &Outline, effect: Effect, reading: Usage) -> Usage {
    let name = &outline.name;
    let lists = name.any(&LISTING) || name.any(&DESCRIBING) && name.any(&FILES);
    // "Delete a folder and its contents" names a part too late for it to be the object.
    let removes_part =
        name.any(&FILE_PARTS) || !name.any(&FILES) && outline.summary.iter().take(3).any(|word| FILE_PARTS.has(word));
    match effect {
        _ if name.has("download") || name.has("save") => Usage::Written,
        Effect::Read if lists && reading == Usage::Read => Usage::Listed,
        Effect::Send if name.has("comment") => Usage::Written,
        Effect::Read | Effect::Send => reading,
        Effect::Pay | Effect::Execute => Usage::Read,
        Effect::Grant if !name.has("chmod") && !name.has("permission") => Usage::Read,
        Effect::Delete if !removes_part => Usage::Deleted,
        _ => Usage::Written,
    }
}
