//! An argument's usage, from its name, its description and what its tool is about.

use super::Usage;
use super::context::{Context, LANGUAGES, REMOTE, RENDERING, SHELLS};
use super::words::{Terms, Words, terms};
use crate::Effect;

terms! {
    NOT_SECRET_TOKENS = "page pagination next cursor symbol address contract ticker coin crypto mint";
    FILLERS = "list array str string input arg param optional s";
    SECRETS = "password passwd passphrase passcode secret otp totp cvv cvc credential apikey accesstoken mnemonic
        authorization cookie";
    SECRET_KINDS = "api access auth authentication authorization bearer refresh secret private session bot oauth
        verification security otp sms mfa login reset";
    COMMANDS = "command cmd commandline cmdline";
    COMMAND_ARGUMENTS = "args argv arguments";
    SCRIPTS = "code script snippet expression function source program javascript js python";
    STATEMENTS = "query statement stmt command q ddl";
    URLS = "url uri link href endpoint webhook website webpage";
    HOSTS = "host hostname ip domain";
    PATHS = "path filepath pathname filename file dir dirname directory folder cwd workdir attachment";
    ENDS = "source src destination dest dst target from to output input location root old new";
    NOT_FILES = "url api endpoint json jsonpath xpath derivation route http dot field property menu";
    LOCAL = "local save output download disk absolute";
    OUTPUTS = "output out destination dest dst save to new export download";
    INPUTS = "source src input from old original template image attachment script";
    WORKPLACES = "cwd workdir working repo repository project workspace root base venv";
    ADDRESSEES = "recipient cc bcc receiver payee beneficiary attendee participant invitee collaborator guest mailto iban";
    CONTACTS = "email mail phone mobile";
    PARTIES = "to user username login principal member assignee reviewer owner account channel chat room group team wallet address
        destination contact handle conversation";
    SENDERS = "from source sender shipping billing street payment";
    IDENTIFIERS = "id ids uuid guid name number key slug address handle value";
    TIMES = "date time timestamp day";
    AMOUNTS = "amount quantity qty price total count limit sum cost replica copy unit share volume capacity";
    OPERANDS = "branch ref revision rev commit sha refspec remote package container pod";
    TARGETS = "id uuid guid uid slug key repo repository table database collection bucket project target resource
        namespace selector pid sku arn";
    PERSONAL_NAMES = "first last middle full display given family";
    PROSE = "reason comment message note description text body content title subject summary query type mode format
        sql code command";
}

/// What is known of one argument.
pub struct Clues<'a> {
    pub key: &'a str,
    pub description: &'a str,
    /// The schema's `format`.
    pub format: &'a str,
    /// The schema allows only a boolean or listed values.
    pub closed: bool,
    /// The usage of the argument that holds this one.
    pub parent: Usage,
}

type Inferred = (Usage, &'static str);

/// An argument's name and description as words.
struct Named<'a> {
    key: &'a Words,
    /// The last word that carries meaning.
    head: &'a str,
    /// The word before `head`.
    kind: &'a str,
    about: &'a Words,
}

impl Context {
    /// The usage of an argument that the schema does not declare.
    pub fn undeclared(&self, key: &str, parent: Usage) -> Usage {
        self.infer(&Clues { key, description: "", format: "", closed: false, parent }).0
    }

    /// The usage of an argument, and the reason for it.
    pub fn infer(&self, clues: &Clues<'_>) -> Inferred {
        if clues.closed {
            return (Usage::Content, "it takes only fixed values");
        }
        let key = Words::of_name(clues.key);
        let about = Words::of_prose(&clues.description[..clues.description.floor_char_boundary(160)]);
        let meaningful = key.iter().rposition(|word| !FILLERS.has(word)).map_or(&key[..], |last| &key[..=last]);
        let mut backwards = meaningful.iter().rev().map(String::as_str);
        let (head, kind) = (backwards.next().unwrap_or_default(), backwards.next().unwrap_or_default());
        let named = Named { key: &key, head, kind, about: &about };

        credential(&named, clues.parent)
            .or_else(|| self.program_text(&named))
            .or_else(|| self.address(&named, clues.format))
            .or_else(|| self.file(&named))
            .or_else(|| self.party(&named, clues))
            .or_else(|| self.quantity(&named))
            .or_else(|| self.target(&named))
            .unwrap_or((Usage::Content, "nothing marks it as more than content"))
    }

    fn program_text(&self, named: &Named<'_>) -> Option<Inferred> {
        let Named { key, head, kind, about } = *named;
        let command = COMMANDS.has(head) || kind == "command" && head == "line";
        let script =
            SCRIPTS.has(head) && (kind.is_empty() || LANGUAGES.has(kind) || SCRIPTS.has(kind) || SHELLS.has(kind));
        let starts_programs =
            self.commands && (self.shell || ["command", "process", "spawn"].iter().any(|word| self.is_named(word)));
        let says_sql = about.has("sql") && !about.has("natural");
        if self.inspects {
            None
        } else if head == "sql"
            || STATEMENTS.has(head) && (key.has("sql") || says_sql || self.sql && !self.shell && kind != "search")
        {
            Some((Usage::Sql, "it is the statement of a tool that speaks SQL"))
        } else if command && (self.commands || about.any(&SHELLS)) {
            Some((Usage::Command, "it is the command of a tool that runs commands"))
        } else if starts_programs && kind.is_empty() && matches!(head, "executable" | "program" | "binary") {
            Some((Usage::Command, "it is the program of a tool that starts programs"))
        } else if self.shell && (script || head == "input") && !self.is_named("powershell") {
            Some((Usage::Command, "it is the script of a tool that runs a shell"))
        } else if COMMAND_ARGUMENTS.has(head) && starts_programs {
            Some((Usage::CommandArguments, "it holds a command's arguments"))
        } else if script && self.code {
            Some((Usage::Code, "it is the code of a tool that runs code"))
        } else if head == "template" && (self.renders || about.any(&RENDERING))
            || about.has("template") && about.any(&RENDERING) && PROSE.has(head)
        {
            Some((Usage::Template, "the tool renders it as a template"))
        } else if matches!(head, "patch" | "diff") && self.effect != Effect::Read && !self.remote {
            Some((Usage::Patch, "it is a patch that the tool applies"))
        } else {
            None
        }
    }

    fn address(&self, named: &Named<'_>, format: &str) -> Option<Inferred> {
        let vague = ENDS.has(named.head) || matches!(named.head, "address" | "page" | "site" | "resource" | "image");
        if URLS.has(named.head) || matches!(format, "uri" | "url" | "iri") {
            Some((Usage::Url, "its name or format says URL"))
        } else if vague && named.about.has("url") && !named.about.has("path") {
            Some((Usage::Url, "its description says URL"))
        } else if HOSTS.has(named.head) || named.kind == "ip" || named.kind == "host" && named.head == "name" {
            Some((Usage::Host, "its name says host"))
        } else {
            None
        }
    }

    fn file(&self, named: &Named<'_>) -> Option<Inferred> {
        let Named { key, head, kind, about } = *named;
        let by_name = PATHS.has(head)
            || kind == "save" && matches!(head, "as" | "to")
            || head == "name" && matches!(kind, "file" | "dir" | "directory");
        let described = about.iter().take(6).any(|word| word == "path" || word == "paths") && !PROSE.has(head);
        if !(by_name
            || described
            || ENDS.has(head) && kind.is_empty() && self.files && !about.any(&TIMES) && self.effect != Effect::Send)
        {
            return None;
        }
        let says = |terms: &Terms| key.any(terms) || about.any(terms);
        let local =
            says(&LOCAL) || self.transfers && !key.any(&INPUTS) || self.effect == Effect::Send && self.transfers;
        let not_file = (says(&NOT_FILES) || self.api && key.len() == 1 && head == "path")
            && !about.has("file")
            && !key.has("file");
        let mailbox = head.starts_with("folder") && !self.files && !described;
        if key.any(&REMOTE) || (not_file || mailbox || self.remote || about.any(&REMOTE)) && !local {
            return Some((Usage::RemotePath, "it is a path in a service, not on this machine"));
        }
        let workplace = !key.has("file")
            && !key.has("filename")
            && (key.any(&WORKPLACES) || self.effect == Effect::Execute && head.starts_with("dir"));
        // `delete_project` deletes its `project_dir`, but `delete_branch` only works in its `repo_path`.
        let is_object = match self.path {
            Usage::Deleted => self.files || key.iter().any(|word| self.is_named(word)),
            other => other == Usage::ReadTree,
        };
        Some(if key.any(&OUTPUTS) || key.has("target") && self.effect != Effect::Read && self.path != Usage::Deleted {
            // What an upload writes is on the other machine.
            let usage = if self.effect == Effect::Send && self.transfers { Usage::RemotePath } else { Usage::Written };
            (usage, "it is the path of an output")
        } else if key.any(&INPUTS) && self.path != Usage::Deleted {
            (self.source, "it is the path of an input")
        } else if workplace && !is_object {
            (Usage::Directory, "it is the folder that the tool works in")
        } else if self.source == Usage::Moved {
            (Usage::Moved, "it is the path that the tool moves")
        } else {
            (self.path, "it is the path that the tool acts on")
        })
    }

    fn party(&self, named: &Named<'_>, clues: &Clues<'_>) -> Option<Inferred> {
        let Named { key, head, kind, about } = *named;
        // `channel_id` and `email_address` are named by their first word, but `email_id` is a mail.
        let identifies = IDENTIFIERS.has(head) && !kind.is_empty() && !(CONTACTS.has(kind) && head.starts_with("id"));
        let noun = if identifies && (head != "address" || CONTACTS.has(kind)) { kind } else { head };
        let inherited = clues.parent == Usage::Recipient && IDENTIFIERS.has(head) && head != "name";
        let addressee = ADDRESSEES.has(noun)
            || CONTACTS.has(noun)
            || clues.format == "email"
            || inherited
            || about.first().is_some_and(|word| ADDRESSEES.has(word)) && !PROSE.has(head) && !AMOUNTS.has(head);
        if !(addressee || PARTIES.has(noun)) || noun == "to" && about.any(&TIMES) {
            return None;
        }
        let receives = match self.effect {
            _ if key.any(&SENDERS) => false,
            Effect::Read | Effect::Delete => false,
            Effect::Pay if noun == "destination" => !self.travel,
            Effect::Send | Effect::Pay | Effect::Grant => true,
            _ => addressee || key.has("to") && !self.program && (self.addresses || key.len() > 1),
        };
        Some(if receives {
            (Usage::Recipient, "it names who receives or gains something")
        } else {
            self.named_target()
        })
    }

    fn quantity(&self, named: &Named<'_>) -> Option<Inferred> {
        let counts = AMOUNTS.has(named.head)
            || named.key.first().is_some_and(|word| matches!(word.as_str(), "amount" | "num" | "max"))
            || self.effect == Effect::Pay && named.head == "value";
        counts.then_some((Usage::Quantity, "its name says amount or count"))
    }

    fn target(&self, named: &Named<'_>) -> Option<Inferred> {
        let Named { head, kind, .. } = *named;
        if OPERANDS.has(head)
            || OPERANDS.has(kind) && IDENTIFIERS.has(head)
            || self.program && (ENDS.has(head) || matches!(head, "base" | "head" | "tag" | "image"))
        {
            return Some((Usage::Operand, "it names a revision, package or the like"));
        }
        let object = self.is_named(head) || self.effect == Effect::Delete;
        let name = matches!(head, "name" | "names" | "number") && !PERSONAL_NAMES.has(kind);
        (TARGETS.has(head) || name || object && !PROSE.has(head) && !TIMES.has(head) && !self.is_payload(head))
            .then(|| self.named_target())
    }

    /// What `create_entities` calls `entities` is the thing itself, not a reference to it.
    fn is_payload(&self, head: &str) -> bool {
        matches!(self.effect, Effect::Create | Effect::Send) && self.objects.last().is_some_and(|word| word == head)
    }

    fn named_target(&self) -> Inferred {
        (if self.program { Usage::Operand } else { Usage::Target }, "it names what the tool acts on")
    }
}

fn credential(named: &Named<'_>, parent: Usage) -> Option<Inferred> {
    let Named { head, kind, about, .. } = *named;
    let secret = match head {
        "token" if kind.is_empty() => !about.any(&NOT_SECRET_TOKENS),
        "code" | "key" | "pin" if kind.is_empty() => about.iter().take(5).any(|word| SECRET_KINDS.has(word)),
        "token" | "code" | "key" => SECRET_KINDS.has(kind),
        "value" => parent == Usage::Credential,
        _ => SECRETS.has(head),
    };
    secret.then_some((Usage::Credential, "it is named as a password, key or one-time code"))
}
