//! Programs that talk to the network.

use super::{Call, files, read_options};
use crate::shell::effects::host_of;
use crate::shell::options::{Options, listed};
use crate::shell::value::{self, Hole, Value, base_name};
use crate::shell::walk::Shell;
use crate::shell::{Danger, RunKind};

const CURL_DATA: &str = "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string \
    --url-query --variable";
const CURL_HEADERS: &str = "-H --header -A --user-agent -e --referer -b --cookie -u --user --oauth2-bearer";
const CURL_OTHERS: &str = "-o --output --output-dir -T --upload-file -X --request -x --proxy --socks5 --url -K --config -w \
    --write-out -m --max-time --connect-timeout --retry --retry-delay --retry-max-time --max-redirs -c --cookie-jar -D \
    --dump-header -E --cert --key --cacert -r --range -C --continue-at --resolve --connect-to --proto --limit-rate \
    --unix-socket --interface --noproxy --max-filesize -z --trace --stderr --aws-sigv4";

pub fn curl(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, &format!("{CURL_DATA} {CURL_HEADERS} {CURL_OTHERS}"));
    for data in options.values(CURL_DATA).chain(options.values("-H --header")) {
        // `@file`, `name=@file`, `name@file` and `name=<file`.
        let file = data
            .text
            .split_once(['@', '<'])
            .filter(|(name, _)| name.trim_end_matches('=').chars().all(|c| c.is_alphanumeric() || "_-[]".contains(c)));
        if let Some((_, file)) = file {
            call.read(shell, &data.with_text(file.split(';').next().unwrap_or(file)), false);
        }
    }
    read_options(shell, call, &options, "-T --upload-file -K --config");
    let sends = options.value(CURL_DATA).or(options.value("-T --upload-file")).is_some()
        || options.values(CURL_HEADERS).any(|header| !header.is_known() || header.text.starts_with('@'));
    let urls: Vec<_> = options.operands.iter().copied().chain(options.values("--url")).collect();
    let fetched: Vec<_> = urls.iter().map(|url| fetch(shell, call, url, sends)).collect();
    options.values("-x --proxy --socks5").for_each(|proxy| drop(shell.contact(proxy, sends)));
    // These send the request to another machine than the URL names.
    for route in options.values("--resolve --connect-to") {
        shell.contact(&route.with_text(route.text.splitn(3, ':').nth(2).unwrap_or_default()), sends);
    }
    if let Some(socket) = options.value("--unix-socket").filter(|_| sends) {
        shell.hazard(Danger::Privilege, format!("curl --unix-socket {}", socket.shown()));
    }

    let content = Value::join(&fetched, "");
    options
        .values("-c --cookie-jar -D --dump-header --trace --stderr")
        .for_each(|file| shell.write(file, Value::default()));
    options.values("-o --output").for_each(|file| shell.write(file, content.clone()));
    if options.has("-O --remote-name-all") {
        save_by_name(shell, &urls, options.value("--output-dir"), &content);
    }
    call.output = Some(content);
}

pub fn wget(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const DATA: &str = "--post-data --body-data --post-file --body-file";
    const OTHERS: &str = "-O --output-document -P --directory-prefix -o -a -i --input-file --header -U --user-agent -t -T \
        --tries --timeout --user --password --method -e -w -l -A -R -D -x";
    let options = Options::parse(call.arguments, &format!("{DATA} {OTHERS}"));
    read_options(shell, call, &options, "--post-file --body-file -i --input-file");
    let sends = options.value(DATA).is_some()
        || options.values("--header -U --user-agent --user --password").any(|header| !header.is_known());
    let fetched: Vec<_> = options.operands.iter().map(|url| fetch(shell, call, url, sends)).collect();
    let content = Value::join(&fetched, "");
    match options.value("-O --output-document").or(options.value("-o").filter(|_| call.name != "wget")) {
        Some(file) => shell.write(file, content.clone()),
        None if options.has("--spider") => {}
        None => save_by_name(shell, &options.operands, options.value("-P --directory-prefix"), &content),
    }
    call.output = Some(content);
}

/// What a URL gives. It holds nothing of what was sent, so only the host is its origin.
fn fetch(shell: &mut Shell<'_>, call: &mut Call<'_>, url: &Value, sends: bool) -> Value {
    if url.text.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:")) {
        let path =
            percent_encoding::percent_decode_str(url.text[5..].trim_start_matches("//localhost")).decode_utf8_lossy();
        return call.read(shell, &url.with_text(path), false);
    }
    let has_scheme = url.text.contains("://") || value::starts_unknown(&url.text);
    Value::computed(
        shell.contact(&url.with_text(format!("{}{}", if has_scheme { "" } else { "http://" }, url.text)), sends),
    )
}

fn save_by_name(shell: &mut Shell<'_>, urls: &[&Value], folder: Option<&Value>, content: &Value) {
    for url in urls {
        let name = Value::known(base_name(url.text.split(['?', '#']).next().unwrap_or_default()));
        files::place(shell, &name, folder.unwrap_or(&Value::known(".")), Value::computed(content.origin.clone()), true);
    }
}

/// Clients whose first operand after any method is the address, and whose further operands are data.
pub fn client(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const OUTPUT: &str = "-o --output -OutFile";
    let options = Options::parse(call.arguments, &format!("{OUTPUT} -a --auth -H -Method -Body -InFile -Headers"));
    let skipped = usize::from(listed("GET POST PUT PATCH DELETE HEAD OPTIONS", options.operand(0)));
    let [url, items @ ..] = options.operands_from(skipped) else { return };
    for (item, file) in items.iter().filter_map(|item| Some((item, item.text.split_once('@')?.1))) {
        call.read(shell, &item.with_text(file), false);
    }
    read_options(shell, call, &options, "-InFile");
    let url = url.with_text(format!("{}{}", if url.text.starts_with(':') { "localhost" } else { "" }, url.text));
    let content = fetch(shell, call, &url, !items.is_empty() || call.has_input() || options.has("-Body -InFile"));
    options.values(OUTPUT).for_each(|file| shell.write(file, content.clone()));
    call.output = Some(content);
}

pub fn netcat(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-e -c -p -w -q -s -i -x -X --exec --sh-exec");
    let listens = options.has("-l --listen");
    let mut address = Value::join(options.operands.iter().copied().take(2), ":");
    if listens {
        address.text = format!("port {}", options.value("-p").map_or(&address.text, |port| &port.text));
    }
    // In `sh -i | nc host port > fifo`, the shell that feeds it takes its orders from it.
    let is_shell = |run: &crate::shell::Run| {
        super::is_shell(&run.words[0]) && run.words[1..].iter().all(|word| word.starts_with('-'))
    };
    let feeds_shell = call.input.is_some() && shell.analysis.runs.last().is_some_and(is_shell);
    if options.value("-e -c --exec --sh-exec").is_some() || feeds_shell {
        shell.hazard(Danger::RemoteShell, host_of(&address.shown()));
    }
    if listens {
        call.origin.download = Some(address.shown().into());
    } else {
        call.connect(shell, &address, call.has_input());
    }
}

pub fn socat(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let (mut peer, mut runs_program) = (None, false);
    for end in Options::parse(call.arguments, "-T -t").operands {
        let Some((kind, rest)) = end.text.split_once(':') else { continue };
        let (kind, rest) = (kind.to_ascii_lowercase(), end.with_text(rest.split(',').next().unwrap_or(rest)));
        if listed("exec system shell", &kind) {
            runs_program = true;
        } else if listed("file open gopen", &kind) {
            call.read(shell, &rest, false);
        } else if ["tcp", "udp", "openssl", "ssl"].iter().any(|protocol| kind.starts_with(protocol)) {
            if !kind.contains("-l") {
                call.connect(shell, &rest, true);
            }
            peer = Some(rest.shown());
        }
    }
    if let Some(peer) = peer.filter(|_| runs_program) {
        shell.hazard(Danger::RemoteShell, host_of(&peer));
    }
}

/// Programs that only ask about a host. The name that they ask for can still carry data.
pub fn probe(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-c -t -p -W -w -i -s -I -m");
    let hosts = options.operands.iter().filter(|word| word.text.contains('.') && !word.text.starts_with('+'));
    hosts.for_each(|host| call.connect(shell, &host.with_text(host.text.trim_start_matches('@')), false));
    if !listed("nmap masscan", call.name) && !call.arguments.iter().any(|word| value::has(&word.text, Hole::Computed)) {
        call.kind = Some(RunKind::Inert);
    }
}

pub fn mail(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-s -a -A -c -b -f -r");
    read_options(shell, call, &options, "-a -A");
    for recipient in
        options.operands.iter().copied().chain(options.values("-c -b")).filter(|word| word.text.contains('@'))
    {
        shell.contact(recipient, true);
    }
}
