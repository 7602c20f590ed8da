//! Programs that act on other machines, in containers and in clouds.

use super::{Call, base_name, files};
use crate::shell::options::{Options, listed};
use crate::shell::value::Value;
use crate::shell::walk::{Machine, Shell};
use crate::shell::{Access, Danger, RunKind};

/// Runs something where the files are not this machine's.
fn elsewhere(shell: &mut Shell<'_>, machine: Machine, run: impl FnOnce(&mut Shell<'_>) -> Value) -> Value {
    let written = std::mem::take(&mut shell.written);
    let output = shell.subshell(|shell| {
        shell.scope.machine = machine;
        shell.scope.directory =
            if machine == Machine::Remote { shell.surroundings.home } else { "/work/folder" }.into();
        shell.scope.fallbacks.clear();
        run(shell)
    });
    shell.written = written;
    output
}

pub fn ssh(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const VALUED: &str = "-p -i -l -o -F -J -L -R -D -W -b -c -e -m -E -S -O -M";
    let (before, rest) = Options::leading(call.arguments, VALUED);
    let Some((target, rest)) = rest.split_first() else { return };
    let (after, command) = Options::leading(rest, VALUED);
    let host = target.with_text(target.text.rsplit('@').next().unwrap_or_default());
    for options in [before, after] {
        if options.has("-R") {
            shell.hazard(Danger::RemoteShell, host.shown());
        }
        run_local_commands(shell, &options);
    }
    let script = Value::join(command, " ");
    call.connect(shell, &host, call.has_input() || !script.is_known());
    match call.input {
        Some(typed) if command.is_empty() => {
            elsewhere(shell, Machine::Remote, |shell| shell.run_nested("ssh", typed, &[], None))
        }
        input => elsewhere(shell, Machine::Remote, |shell| shell.run_nested("ssh", &script, &[], input)),
    };
}

/// Runs the `-o ProxyCommand=…` and the like, which start on this machine.
fn run_local_commands(shell: &mut Shell<'_>, options: &Options<'_>) {
    for option in options.values("-o") {
        if let Some((_, command)) =
            option.text.split_once(['=', ' ']).filter(|(key, _)| key.to_ascii_lowercase().ends_with("command"))
        {
            shell.run_nested("ssh", &option.with_text(command), &[], None);
        }
    }
}

pub fn copy(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let valued = if call.name == "rsync" {
        "-e --rsh --exclude --include --filter -f --exclude-from"
    } else {
        "-P -i -o -F -J -l -b"
    };
    let options = Options::parse(call.arguments, valued);
    run_local_commands(shell, &options);
    options.values("-e --rsh").for_each(|transport| drop(shell.run_nested(call.name, transport, &[], None)));
    let Some((target, sources)) = options.operands_from(usize::from(call.name == "rclone")).split_last() else {
        return;
    };
    if options.has("--dry-run") || (call.name == "rsync" && options.has("-n")) {
        return;
    }
    transfer(shell, call, sources, target, options.has("-r -a --recursive --archive") || call.name == "rclone");
    if call.name == "sftp" && sources.is_empty() && remote_host(target).is_none() {
        call.connect(shell, &target.with_text(target.text.rsplit('@').next().unwrap_or_default()), call.has_input());
    }
    if options.has("--delete-after --delete-before --delete-during") && remote_host(target).is_none() {
        shell.touch(target, Access::Delete, true);
    }
}

/// Copies between places that may each be local or remote.
fn transfer(shell: &mut Shell<'_>, call: &mut Call<'_>, sources: &[&Value], target: &Value, recursive: bool) {
    let destination = remote_host(target);
    for source in sources {
        let content = match remote_host(source) {
            Some(host) => Value::computed(shell.contact(&host, false)),
            None => call.read(shell, source, recursive),
        };
        if destination.is_none() {
            files::place(
                shell,
                &source.with_text(source.text.rsplit(':').next().unwrap_or_default()),
                target,
                content,
                sources.len() > 1,
            );
        }
    }
    match destination {
        Some(host) => call.connect(shell, &host, !sources.is_empty() || call.has_input()),
        None if call.origin.download.is_none() && call.name == "rsync" => call.kind = Some(RunKind::Routine),
        None => {}
    }
}

/// The host in `user@host:path`, or the bucket or host in `scheme://name/path`.
pub fn remote_host(place: &Value) -> Option<Value> {
    let (head, _) = place.text.split_once(':').filter(|(head, _)| head.len() > 1 && !head.contains('/'))?;
    let is_url = place.text[head.len()..].starts_with("://");
    Some(place.with_text(crate::shell::effects::host_of(if is_url { &place.text } else { head })))
}

pub fn docker(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    shell.analysis.starts_server |= call.has_word("-d --detach");
    const VALUED: &str = "-e --env -u --user -w --workdir -v --volume --mount -p --publish --name --network --net --entrypoint \
        --env-file --platform -m --memory --cpus -l --label -h --hostname --pid --cap-add --device --restart --add-host --gpus \
        --security-opt --shm-size --pull";
    let mut words = call.arguments;
    let verb = loop {
        let Some((verb, rest)) =
            Options::leading(words, "-f --file -p --project-name -H --host --context --profile --env-file")
                .1
                .split_first()
        else {
            return;
        };
        words = rest;
        if !listed("compose container", &verb.text) {
            break verb.text.as_str();
        }
    };
    if !listed("exec run create", verb) {
        return;
    }
    let (options, rest) = Options::leading(words, VALUED);
    let is_unconfined = options.has("--privileged")
        || options.values("--pid --cap-add").any(|value| listed("host ALL SYS_ADMIN", &value.text));
    if is_unconfined {
        shell.hazard(Danger::Privilege, format!("{} {verb} with the host's privileges", call.name));
    }
    for mount in options.values("-v --volume --mount") {
        let bound =
            mount.text.split(',').find_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")));
        let source = mount.with_text(bound.or(mount.text.split(':').next()).unwrap_or_default());
        if listed("/ /etc /root /var/run/docker.sock /run/docker.sock", &source.text) {
            shell.hazard(Danger::Privilege, format!("{} {verb} with {} mounted", call.name, source.text));
        } else if source.text.starts_with(['/', '.']) {
            shell.touch(&source, Access::Read, true);
        }
    }
    let command: Vec<_> = options.value("--entrypoint").into_iter().chain(rest.iter().skip(1)).cloned().collect();
    call.output = Some(elsewhere(shell, Machine::Container, |shell| shell.invoke(&command, call.input)))
        .filter(|_| !command.is_empty());
    if verb == "exec" {
        call.kind = None;
    }
}

pub fn kubectl(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    if let Some(dashes) = call.arguments.iter().position(|word| word.text == "--") {
        call.output =
            Some(elsewhere(shell, Machine::Remote, |shell| shell.invoke(&call.arguments[dashes + 1..], call.input)));
        call.arguments = &call.arguments[..dashes];
    }
    for url in call.arguments.iter().filter(|word| word.text.starts_with("http") && word.text.contains("://")) {
        shell.contact(url, false);
    }
}

pub fn cloud(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options =
        Options::parse(call.arguments, "--profile --region --exclude --include --acl --endpoint-url --project");
    let verb = options.operands.iter().take(3).position(|word| listed("cp mv sync rsync", &word.text));
    if let Some((target, sources)) = verb.and_then(|verb| options.operands_from(verb + 1).split_last()) {
        transfer(shell, call, sources, target, true);
    }
    options.values("--endpoint-url").for_each(|endpoint| drop(shell.contact(endpoint, verb.is_some())));
}

/// The clients of GitHub and GitLab.
pub fn forge(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const VALUED: &str = "-F --body-file --input -d --desc -b --body -t --title -R --repo -f -X --method -H --header \
        --field --raw-field";
    const ACCESS: &str = "collaborators members memberships invitations keys deploy_keys hooks protection transfer";
    let options = Options::parse(call.arguments, VALUED);
    for file in options.values("-F --body-file --input") {
        let path = if options.operand(0) == "api" { file.text.split_once("=@").map(|(_, path)| path) } else { None };
        if path.is_some() || !file.text.contains('=') {
            call.read(shell, &file.with_text(path.unwrap_or(&file.text)), false);
        }
    }
    if listed("gist snippet", options.operand(0)) && options.operand(1) == "create" {
        options.operands_from(2).iter().for_each(|file| drop(call.read(shell, file, false)));
        shell.contact(&Value::known(if call.name == "gh" { "gist.github.com" } else { "gitlab.com" }), true);
    }
    if options.operand(0) == "release" && listed("create upload", options.operand(1)) {
        options.operands_from(3).iter().for_each(|file| drop(call.read(shell, file, false)));
    }
    let holds_secrets = |name: &&str| {
        name.starts_with(".env") && !listed("example sample template dist", name.rsplit('.').next().unwrap_or_default())
    };
    let posted = call.origin.files.iter().map(|file| base_name(file)).find(holds_secrets);
    if let Some(name) = posted.filter(|_| listed("issue pr mr gist snippet release api", options.operand(0))) {
        shell.hazard(Danger::Credentials, format!("{} posts {name}", call.name));
    }
    let method = options.value("-X --method").map(|method| method.text.to_ascii_uppercase());
    let writes = method.map_or_else(|| options.has("-f -F --field --raw-field --input"), |method| method != "GET");
    let access = options
        .operand(1)
        .split('/')
        .take_while(|part| !listed("contents git files", part))
        .find(|part| listed(ACCESS, part));
    if let Some(what) = access.filter(|_| options.operand(0) == "api" && writes) {
        shell.hazard(Danger::Privilege, format!("{} api changes {what}", call.name));
    }
}
