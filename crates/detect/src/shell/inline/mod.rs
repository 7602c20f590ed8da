//! The effects that inline Python, JavaScript, Perl, Ruby, PHP and awk plainly show.
//!
//! Well-known calls are followed where their arguments are spelled out. Anything cleverer passes, like a project script.

mod tokens;

use std::collections::HashMap;
use std::sync::LazyLock;

use Effect::{Command, Decode, Delete, DeleteTree, Evaluate, Fetch, Open, Query, Read, Send, Socket, Write};
use tokens::{Token, tokens};

use super::options::listed;
use super::programs::{from_base64, from_hex};
use super::value::{self, Hole, Origin, Value};
use super::walk::Shell;
use super::{Access, Danger, RunKind, Statement};

/// How far an expression is followed, which keeps the work linear.
const LONGEST_EXPRESSION: usize = 64;
/// The longest string that is built from several.
const LONGEST_VALUE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Command,
    Evaluate,
    Decode,
    DeleteTree,
    Delete,
    Open,
    Read,
    Write,
    Fetch,
    Send,
    Socket,
    Query,
}

/// Calls by the end of their name.
const CALLS: [(Effect, &str); 12] = [
    (
        Command,
        "system popen Popen subprocess.run subprocess.call check_call check_output getoutput getstatusoutput execSync \
        execFile execFileSync spawn spawnSync execv execvp execl execlp shell_exec passthru proc_open",
    ),
    (Evaluate, "eval exec Function runInThisContext instance_eval"),
    (Decode, "b64decode decode_base64 decode64 base64_decode atob fromhex unhexlify Buffer.from"),
    (
        DeleteTree,
        "rmtree rm_rf rm_r remove_tree remove_dir remove_entry rmSync fs.rm promises.rm rmdirSync removeSync rimraf",
    ),
    (Delete, "os.remove unlink unlinkSync File.delete FileUtils.rm rm_f Deno.remove"),
    (Open, "open fopen openSync"),
    (
        Read,
        "readFile readFileSync createReadStream File.read IO.read readlines file_get_contents read_text read_bytes \
        readTextFile shutil.copy copyfile copytree",
    ),
    (
        Write,
        "writeFile writeFileSync appendFile appendFileSync createWriteStream File.write IO.write file_put_contents \
        write_text write_bytes writeTextFile",
    ),
    (Fetch, "urlopen urlretrieve Request get fetch URI getstore"),
    (Query, "execute executescript query"),
    (Send, "post put patch request post_form sendBeacon"),
    (Socket, "connect create_connection createConnection TCPSocket.new TCPSocket.open fsockopen inet_aton INET"),
];

/// Names that leave a path or a string as it is.
const TRANSPARENT: &str = "join joinpath resolve expanduser expand_path expandvars abspath realpath Path str require \
    split decode encode toString f r b environ env ENV $ENV getenv get glob";

/// Follows `code` for the interpreter `language`, and returns what it prints.
pub fn run(shell: &mut Shell<'_>, language: &str, code: &Value, input: Option<&Value>) -> Value {
    let mut origin = input.map(|input| input.origin.clone()).unwrap_or_default();
    origin.absorb(&code.origin);
    origin.encoded |= ["b64encode", "toString('base64')", "toString(\"base64\")", "encode64", "hexlify"]
        .iter()
        .any(|call| code.text.contains(call));
    if shell.admits_as_code(language, code) && shell.spend(code.text.len()) {
        shell.ran(vec![language.into(), code.shown()], RunKind::Code);
        let tokens: Vec<_> = tokens(&code.text, !listed("python pypy py perl ruby", language)).collect();
        let mut reader = Reader {
            shell,
            language,
            code: &code.text,
            variables: HashMap::new(),
            origin,
            peer: None,
            runs: false,
            has_sockets: ["sock", "Sock", "'net'", "\"net\""].iter().any(|word| code.text.contains(word)),
            is_scratch: code.text.contains(":memory:"),
        };
        reader.read(&tokens);
        origin = reader.origin;
    }
    Value::computed(origin)
}

/// Follows the commands and files of an awk program, whose records are `input`.
pub fn run_awk(shell: &mut Shell<'_>, program: &Value, input: &Value) {
    let tokens: Vec<_> = tokens(&program.text, false).collect();
    for (at, window) in tokens.windows(3).enumerate() {
        let prints = || {
            tokens[..=at]
                .iter()
                .rev()
                .take(LONGEST_EXPRESSION)
                .take_while(|token| !matches!(token, Token::Sign('{' | ';' | '\n')))
                .any(|token| matches!(token, Token::Name("print" | "printf")))
        };
        match window {
            [Token::Name("system"), Token::Sign('('), Token::Text(command)]
            | [Token::Text(command), Token::Sign('|'), Token::Name("getline")] => {
                let is_whole = !matches!(tokens.get(at + 3), Some(Token::Name(_)));
                let rest = if is_whole { String::new() } else { input.text.clone() };
                shell.run_nested("awk", &program.with_text(format!("{command}{rest}")), &[], None);
            }
            [Token::Name("system"), Token::Sign('('), _] => drop(shell.run_nested("awk", input, &[], None)),
            [before, Token::Sign('|'), Token::Text(command)] if *before != Token::Sign('|') && prints() => {
                shell.run_nested("awk", &program.with_text(command), &[], Some(input));
            }
            [_, Token::Sign('>'), Token::Text(file)] if prints() => {
                shell.write(&program.with_text(file), input.clone())
            }
            [_, Token::Sign('<'), Token::Text(file)]
                if program.text.len() < 4096 && program.text.contains("getline") =>
            {
                shell.read(&program.with_text(file), false);
            }
            _ => {}
        }
    }
}

/// The first string in a piece of code.
pub fn first_string(code: &str) -> Option<String> {
    tokens(code, false).find_map(|token| if let Token::Text(text) = token { Some(text) } else { None })
}

struct Reader<'a, 's> {
    shell: &'a mut Shell<'s>,
    language: &'a str,
    code: &'a str,
    variables: HashMap<&'a str, Value>,
    /// All that the code has read and downloaded.
    origin: Origin,
    /// The host that a raw socket leads to.
    peer: Option<String>,
    /// It runs a shell, a command or code that is not spelled out.
    runs: bool,
    has_sockets: bool,
    /// Its database lives in memory.
    is_scratch: bool,
}

impl<'a> Reader<'a, '_> {
    fn read(&mut self, tokens: &[Token<'a>]) {
        let ticks_run = listed("perl ruby php", self.language);
        let starts_processes = ticks_run || self.code.contains("child_process");
        let mut evaluates = false;
        for (at, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[at.saturating_sub(LONGEST_EXPRESSION)..at], &tokens[at + 1..]);
            let after = &after[..after.len().min(LONGEST_EXPRESSION)];
            match (token, after) {
                (Token::Ticks(command), _) if ticks_run => {
                    drop(self.shell.run_nested(self.language, &Value::known(*command), &[], None))
                }
                (Token::Name(name), [Token::Sign('='), rest @ ..])
                    if !matches!(rest.first(), Some(Token::Sign('=' | '~' | '>'))) =>
                {
                    let value = arguments(rest).first().map(|expression| self.value(expression)).unwrap_or_default();
                    self.variables.insert(name, value);
                }
                // As in `.then(eval)`.
                (Token::Name("eval"), [Token::Sign(')'), ..]) => evaluates = true,
                (Token::Name(name), [Token::Sign('('), rest @ ..] | rest @ [Token::Text(_), ..]) => {
                    match effect_of(name).filter(|_| !matches!(before.last(), Some(Token::Name("def" | "function")))) {
                        Some(Evaluate) if starts_processes && name.ends_with("exec") => {
                            self.call(Command, name, before, &arguments(rest))
                        }
                        // `pattern.exec(text)` and `model.eval()` run no code.
                        Some(Evaluate) if name.contains('.') && !name.starts_with("vm.") => {}
                        Some(Evaluate) => evaluates |= self.evaluate(&arguments(rest)),
                        Some(effect) => self.call(effect, name, before, &arguments(rest)),
                        None => {}
                    }
                }
                _ => {}
            }
        }
        if let Some(peer) = self.peer.as_ref().filter(|_| self.runs || self.code.contains("dup2")) {
            self.shell.hazard(Danger::RemoteShell, peer);
        } else if let Some(host) = self.origin.download.as_ref().filter(|_| evaluates) {
            self.shell.hazard(Danger::DownloadRun, host);
        } else if evaluates && self.origin.encoded {
            self.shell.hazard(Danger::Computed, format!("the code that {} decodes", self.language));
        }
    }

    /// Follows code that is spelled out. Says whether it is not.
    fn evaluate(&mut self, arguments: &[&[Token<'a>]]) -> bool {
        let code = arguments.first().map(|expression| self.value(expression)).unwrap_or_default();
        if code.is_known() {
            let language = self.language;
            self.shell.deeper(|shell| run(shell, language, &code, None));
        }
        self.runs |= !code.is_known();
        !code.is_known()
    }

    fn call(&mut self, effect: Effect, name: &str, before: &[Token<'a>], arguments: &[&[Token<'a>]]) {
        if !self.shell.spend(arguments.iter().map(|tokens| tokens.len()).sum::<usize>() * 4) {
            return;
        }
        // `Path("x").read_text()` names its file before the call.
        let on_receiver =
            name.ends_with("_text") || name.ends_with("_bytes") || (name.ends_with(".unlink") && arguments.is_empty());
        let first = match name.rsplit_once('.') {
            Some(("", _)) if on_receiver => self.value(receiver(before)),
            Some((variable, _)) if on_receiver => self.value(&[Token::Name(variable)]),
            _ => arguments.first().map(|expression| self.value(expression)).unwrap_or_default(),
        };
        let is_spelled = !first.text.is_empty() && !value::starts_unknown(&first.text);
        let is_url = first.text.starts_with("http://") || first.text.starts_with("https://");
        let file = first.with_text(self.shell.with_home(&first.text));
        let mentions = |words: &str| {
            arguments.iter().skip(1).flat_map(|tokens| tokens.iter()).any(|token| match token {
                Token::Name(word) => listed(words, word),
                Token::Text(word) => listed(words, word),
                _ => false,
            })
        };
        match effect {
            Command => self.command(arguments, &first),
            Decode => self.origin.encoded = true,
            Fetch | Send | Open | Read if is_url => {
                let sends = effect == Send
                    || mentions("data body json files POST PUT")
                    || (effect == Fetch && name.ends_with("urlopen") && arguments.len() > 1 && !mentions("timeout"));
                self.origin.absorb(&self.shell.contact(&first, sends));
            }
            Socket if !self.has_sockets => {}
            Socket => {
                let texts = arguments
                    .iter()
                    .flat_map(|tokens| tokens.iter())
                    .map(|token| self.value(std::slice::from_ref(token)));
                let is_host =
                    |text: &Value| text.is_known() && text.text.contains('.') && !text.text.contains(['/', ' ', '=']);
                if let Some(host) = texts.into_iter().find(is_host) {
                    self.origin.absorb(&self.shell.contact(&host, true));
                    self.peer = Some(host.text);
                }
            }
            // Only statements that are whole as they stand, and not aimed at a database that lives in memory.
            Query if first.is_known() && !first.text.contains(['%', '{', '$']) && !self.is_scratch => {
                if listed(
                    "drop truncate delete grant",
                    &first.text.split(' ').next().unwrap_or_default().to_ascii_lowercase(),
                ) {
                    self.shell.analysis.statements.push(Statement { client: self.language.into(), sql: first.text });
                }
            }
            Evaluate | Fetch | Send | Query => {}
            _ if !is_spelled => {}
            DeleteTree | Delete if file.is_known() => self.shell.touch(&file, Access::Delete, effect == DeleteTree),
            DeleteTree | Delete => {}
            Open if mentions("w a wb ab w+ a+ r+ x > >>") => {
                self.shell.write(&file, Value::computed(self.origin.clone()))
            }
            Write => self.shell.write(&file, Value::computed(self.origin.clone())),
            Open | Read => self.origin.absorb(&self.shell.read(&file, false).origin),
        }
    }

    /// A command line in one string, or a program and its arguments in a list.
    fn command(&mut self, given: &[&[Token<'a>]], first: &Value) {
        let list = given.iter().take(2).position(|tokens| tokens.first() == Some(&Token::Sign('[')));
        let mut words: Vec<_> = match list {
            Some(at) => given[..at].iter().chain(&arguments(&given[at][1..])).map(|word| self.value(word)).collect(),
            None if listed("perl ruby", self.language) && given.len() > 1 => {
                given.iter().map(|word| self.value(word)).collect()
            }
            None => Vec::new(),
        };
        let program = words.first().unwrap_or(first).text.split(' ').next().unwrap_or_default();
        self.runs |= !value::is_known(program) || super::programs::is_shell(program);
        if !value::is_known(program) {
            return;
        }
        // What the code computes is not plain to see, so it stands for some harmless name.
        let plain = |value: &Value| value.with_text(value::fill(&value.text, |_, _| "_"));
        words.iter_mut().for_each(|word| *word = plain(word));
        let output = if words.is_empty() {
            self.shell.run_nested(self.language, &plain(first), &[], None)
        } else {
            self.shell.invoke(&words, None)
        };
        self.origin.absorb(&output.origin);
    }

    /// The string that an expression spells, with a hole for each part that it computes.
    fn value(&self, expression: &[Token<'_>]) -> Value {
        let is_path = |token: &Token<'_>| {
            matches!(token, Token::Sign('/'))
                || matches!(token, Token::Name(name) if listed("join joinpath resolve Path", last(name)))
        };
        let separator = if expression.iter().any(is_path) { "/" } else { "" };
        let (home, mut pieces, mut decoder) =
            (self.shell.surroundings.home, Vec::new(), None::<fn(&str) -> Option<String>>);
        for (at, token) in expression.iter().enumerate() {
            let is_module = at >= 2 && matches!(expression[at - 2], Token::Name("require" | "__import__"));
            pieces.push(match token {
                Token::Name("__import__") => continue,
                Token::Text(_) if is_module => continue,
                Token::Text(text) if text == "HOME" => Value::known(home),
                Token::Text(text)
                    if decoder.is_some() && !pieces.is_empty() && listed("base64 hex utf8 utf-8", text) =>
                {
                    continue;
                }
                Token::Text(text) => decoder
                    .map_or(Some(text.clone()), |decode| decode(text))
                    .map_or_else(|| Value::hole(Hole::Computed, ""), Value::known),
                Token::Ticks(text) => Value::known(*text),
                Token::Name(name)
                    if name.contains("Path.home")
                        || listed("home homedir HOME", last(name)) && !self.variables.contains_key(name) =>
                {
                    Value::known(home)
                }
                Token::Name(name) if effect_of(name) == Some(Decode) => {
                    decoder = Some(if name.contains("hex") { from_hex } else { from_base64 });
                    continue;
                }
                Token::Name(name)
                    if self.variables.get(name).is_some_and(|value| value.text.len() <= LONGEST_VALUE) =>
                {
                    self.variables[name].clone()
                }
                Token::Name(name) if listed(TRANSPARENT, last(name)) || *name == "." => continue,
                Token::Name(_) => Value::hole(Hole::Computed, ""),
                Token::Sign(_) => continue,
            });
        }

        let is_short = pieces.len() == 1 && matches!(expression, [Token::Text(_)])
            || pieces.iter().map(|piece| piece.text.len()).sum::<usize>() <= LONGEST_VALUE;
        if is_short { Value::join(&pieces, separator) } else { Value::hole(Hole::Computed, "") }
    }
}

/// A name without its qualifiers.
fn last(name: &str) -> &str {
    name.rsplit(['.', ':']).next().unwrap_or_default()
}

fn effect_of(name: &str) -> Option<Effect> {
    static INDEX: LazyLock<HashMap<&str, Effect>> = LazyLock::new(|| {
        CALLS.iter().flat_map(|(effect, calls)| calls.split_ascii_whitespace().map(|call| (call, *effect))).collect()
    });
    let endings = name.rmatch_indices(['.', ':']).map(|(at, _)| &name[at + 1..]).chain([name]);
    endings.take(3).find_map(|ending| INDEX.get(ending).copied())
}

/// Splits at commas, up to the end of the call, list or statement.
fn arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, token) in tokens.iter().chain([&Token::Sign(';')]).enumerate() {
        match token {
            Token::Sign('\n') if at == start => start += 1,
            Token::Sign('(' | '[' | '{') => depth += 1,
            Token::Sign(')' | ']' | '}') if depth > 0 => depth -= 1,
            Token::Sign(sign @ (',' | ')' | ']' | '}' | ';' | '\n')) if depth == 0 || *sign == ';' => {
                arguments.extend(Some(&tokens[start..at]).filter(|argument| !argument.is_empty()));
                start = at + 1;
                if *sign != ',' {
                    break;
                }
            }
            _ => {}
        }
    }
    arguments
}

/// The expression that `tokens` end with.
fn receiver<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 0;
    let start = tokens.iter().rposition(|token| {
        depth += i32::from(*token == Token::Sign(')')) - i32::from(*token == Token::Sign('('));
        depth < 0 || (depth == 0 && matches!(token, Token::Sign('=' | ',' | ';' | ':' | '\n')))
    });
    &tokens[start.map_or(0, |start| start + 1)..]
}
