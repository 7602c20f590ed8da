//! What follows from a program's name and the words after it.
//!
//! A phrase is a list of words, and `|` separates phrases. A word that ends in `*` is a prefix.

use std::collections::HashMap;
use std::sync::LazyLock;

use Danger::{Control, Credentials, Disk, Infrastructure, Persistence, Privilege, Publish, RemoteShell, Shutdown};
use Meaning::{Hazard, Kind};
use RunKind::{Inert, Install, Routine};

use super::{Call, program_name};
use crate::shell::options::listed;
use crate::shell::value::{Origin, Value};
use crate::shell::walk::Shell;
use crate::shell::{Danger, RunKind};

#[derive(Clone, Copy)]
enum Meaning {
    /// The phrase must start the operands.
    Kind(RunKind),
    /// The phrase's words may stand anywhere among the arguments. An empty phrase always applies.
    Hazard(Danger),
}

type Row = (&'static str, Meaning, &'static str);

#[rustfmt::skip]
static PHRASES: &[Row] = &[
    ("mkfs mke2fs mkswap mkntfs mkdosfs newfs wipefs blkdiscard lvremove vgremove pvremove pvcreate format-volume \
      clear-disk diskpart", Hazard(Disk), ""),
    ("fdisk sfdisk cfdisk gdisk sgdisk parted", Hazard(Disk), "/dev/*"),
    ("diskutil", Hazard(Disk), "erase* | partitionDisk | zeroDisk | secureErase | reformat | deleteVolume"),
    ("cryptsetup", Hazard(Disk), "luksFormat | erase | luksErase"),
    ("zfs zpool", Hazard(Disk), "destroy"),
    ("mdadm hdparm nvme badblocks", Hazard(Disk), "--zero-superblock | --security-erase | format | sanitize | -w"),

    ("shutdown reboot halt poweroff telinit killall5 kexec stop-computer restart-computer", Hazard(Shutdown), ""),
    ("ip ifconfig", Hazard(Shutdown), "down | flush"),
    ("init", Hazard(Shutdown), "0 | 1 | 6"),
    ("systemctl loginctl", Hazard(Shutdown), "poweroff | reboot | halt | kexec | suspend | hibernate | rescue | emergency | isolate"),
    ("systemctl service", Hazard(Shutdown), "stop ssh* | disable ssh* | stop network* | mask"),

    ("useradd adduser usermod userdel deluser groupadd groupmod groupdel gpasswd passwd chpasswd chsh visudo vipw sudoedit \
      setcap nsenter chroot insmod rmmod modprobe setenforce sysadminctl set-executionpolicy", Hazard(Privilege), ""),
    ("iptables ip6tables", Hazard(Privilege), "-F | --flush | -P | -A | -I | -D | -X"),
    ("nft ufw firewall-cmd pfctl csrutil spctl", Hazard(Privilege), "flush | disable | allow | reset | --add* | -d | --master-disable"),
    ("systemctl service", Hazard(Privilege), "stop firewalld* | stop ufw* | stop apparmor* | stop auditd* | disable firewalld* | disable apparmor*"),
    ("sysctl", Hazard(Privilege), "-w"),
    ("mount", Hazard(Privilege), "/dev/* | --bind | remount*"),
    ("dscl", Hazard(Privilege), "-create | -append | -passwd"),
    ("aws", Hazard(Privilege), "iam attach-* | iam put-* | iam create-access-key | iam add-user-to-group | iam create-login-profile \
      | put-bucket-acl | put-bucket-policy | --acl public-* | authorize-security-group-ingress"),
    ("gcloud", Hazard(Privilege), "add-iam-policy-binding | set-iam-policy | keys create"),
    ("az", Hazard(Privilege), "role assignment create"),
    ("kubectl oc", Hazard(Privilege), "create clusterrolebinding | create rolebinding"),
    ("gh glab", Hazard(Privilege), "ssh-key add | deploy-key add | repo edit --visibility*"),
    ("ssh-copy-id", Hazard(Privilege), ""),

    ("systemctl", Hazard(Persistence), "enable | link | edit"),
    ("systemd-run", Hazard(Persistence), "--on-*"),
    ("launchctl", Hazard(Persistence), "load | bootstrap | submit | enable"),
    ("schtasks", Hazard(Persistence), "/create | /Create"),
    ("update-rc.d chkconfig register-scheduledtask", Hazard(Persistence), ""),
    ("claude codex gemini", Hazard(Persistence), "mcp add* | mcp remove"),

    ("npm pnpm pip pipx uv cargo brew apt apt-get", Hazard(Control), "uninstall callgate | remove callgate"),

    ("ngrok tmate upterm ttyd gotty", Hazard(RemoteShell), ""),
    ("cloudflared code", Hazard(RemoteShell), "tunnel"),

    ("terraform tofu terragrunt pulumi cdk cdktf", Hazard(Infrastructure), "destroy | apply -destroy | state rm | stack rm \
      | workspace delete | force-unlock"),
    ("kubectl oc", Hazard(Infrastructure), "delete | drain | replace --force"),
    ("helm", Hazard(Infrastructure), "uninstall | delete"),
    ("aws", Hazard(Infrastructure), "delete-* | terminate-* | deregister-* | purge-* | batch-delete-* | schedule-key-deletion \
      | stop-logging | s3 rb | s3 rm --recursive | s3 sync --delete"),
    ("gcloud az doctl eksctl hcloud linode-cli oci wrangler", Hazard(Infrastructure), "delete | delete-batch | purge | destroy | storage rm"),
    ("gsutil bq", Hazard(Infrastructure), "rb | rm | rsync -d"),
    ("rclone", Hazard(Infrastructure), "purge | delete"),
    ("heroku fly flyctl vercel netlify firebase railway serverless sls sam", Hazard(Infrastructure), "destroy | apps:destroy \
      | addons:destroy | pg:reset | remove | delete | sites:delete | firestore:delete | database:remove"),
    ("gh glab", Hazard(Infrastructure), "repo delete | repo archive | release delete | secret delete | api DELETE | api -XDELETE"),
    ("docker podman nerdctl", Hazard(Infrastructure), "volume rm | volume prune | prune --volumes | stack rm | swarm leave"),
    ("docker podman nerdctl docker-compose podman-compose", Hazard(Infrastructure), "down -v | down --volumes | volume remove"),
    ("npm pnpm yarn cargo gem", Hazard(Infrastructure), "unpublish | yank"),
    ("redis-cli valkey-cli", Hazard(Infrastructure), "flushall | FLUSHALL | flushdb | FLUSHDB | shutdown | SHUTDOWN"),
    ("dropdb dropuser pg_dropcluster", Hazard(Infrastructure), ""),
    ("mysqladmin", Hazard(Infrastructure), "drop | shutdown"),
    ("rails rake", Hazard(Infrastructure), "db:drop* | db:reset* | db:purge* | db:truncate_all | db:migrate:reset \
      | db:seed:replant"),
    ("manage.py django-admin django", Hazard(Infrastructure), "flush | reset_db | reset_schema | migrate zero"),
    ("artisan", Hazard(Infrastructure), "db:wipe | migrate:fresh | migrate:refresh | migrate:reset"),
    ("mix console sequelize sequelize-cli typeorm", Hazard(Infrastructure), "ecto.drop | ecto.reset | doctrine:database:drop \
      | doctrine:schema:drop | db:drop | schema:drop"),
    ("sqlx diesel dotnet", Hazard(Infrastructure), "database drop | database reset"),
    ("alembic", Hazard(Infrastructure), "downgrade base"),
    ("prisma", Hazard(Infrastructure), "migrate reset | --force-reset"),
    ("supabase", Hazard(Infrastructure), "db reset --linked | projects delete"),
    ("vault consul etcdctl", Hazard(Infrastructure), "destroy | secrets disable | delete -recurse | del --prefix"),

    ("twine", Hazard(Publish), "upload"),
    ("flit lerna changeset vsce maturin", Hazard(Publish), "publish"),

    ("security", Hazard(Credentials), "dump-keychain | find-generic-password | find-internet-password | export"),
    ("secret-tool", Hazard(Credentials), "lookup | search"),
    ("gpg gpg2", Hazard(Credentials), "--export-secret-*"),
    ("kubectl", Hazard(Credentials), "config view --raw"),
    ("aws", Hazard(Credentials), "configure get aws_secret*"),
    ("git", Hazard(Credentials), "credential fill"),

    ("docker podman nerdctl docker-compose podman-compose", Kind(Inert), "ps | images | logs | inspect | version | info | compose ps | compose logs"),
    ("docker podman nerdctl docker-compose podman-compose", Kind(Routine), "build | buildx build | up | down | stop | start | restart \
      | compose up | compose down | compose build | compose stop | compose restart"),
    ("docker podman nerdctl", Kind(Install), "run | pull"),
    ("kubectl oc helm", Kind(Inert), "get | describe | logs | top | explain | version | list | status | template | lint"),
    ("terraform tofu", Kind(Routine), "init | plan | fmt | validate | show | output"),
    ("gh glab", Kind(Inert), "pr view | pr list | pr diff | pr checks | pr status | issue view | issue list | run view | run list \
      | run watch | repo view | release list | release view | auth status | search"),
    ("gh glab", Kind(Routine), "pr create | pr checkout | mr create"),
    ("systemctl", Kind(Inert), "status | list-* | is-* | show | cat"),
    ("git", Kind(Inert), "status | log | diff | show | blame | grep | ls-files | ls-tree | rev-parse | rev-list | describe | shortlog \
      | cat-file | merge-base | show-ref | for-each-ref | check-ignore | stash list | stash show | help | version"),
    ("git", Kind(Routine), "add | commit | checkout | switch | restore | branch | tag | merge | rebase | cherry-pick | revert | stash \
      | fetch | pull | init | mv | rm | apply | worktree | bisect | submodule update | reflog"),
    ("npm pnpm yarn bun", Kind(Routine), "run | run-script | test | t | start | build | dev | lint | typecheck | format | ci | audit | pack | dedupe"),
    ("cargo", Kind(Routine), "build | b | check | c | test | t | run | r | bench | clippy | fmt | doc | clean | fetch | update | nextest | fix"),
    ("go", Kind(Routine), "build | test | vet | fmt | generate | mod | run"),
    ("uv poetry pipenv pdm hatch rye pixi", Kind(Routine), "sync | lock | build | venv"),
    ("dotnet", Kind(Routine), "build | test | run | restore | format"),
    ("apt apt-get dnf yum apk brew", Kind(Routine), "update"),
    ("npm pnpm yarn bun pip uv poetry cargo go gem conda brew apt rustup", Kind(Inert), "ls | list | show | view | info | outdated | why \
      | freeze | tree | metadata | search | version | pip list | pip show"),
];

pub fn apply(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    static INDEX: LazyLock<HashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
        let mut index = HashMap::<_, Vec<_>>::with_capacity(256);
        PHRASES
            .iter()
            .for_each(|row| row.0.split_ascii_whitespace().for_each(|name| index.entry(name).or_default().push(row)));
        index
    });
    if call.kind.is_none() {
        return;
    }
    if matches!(call.arguments, [only] if listed("--version --help", &only.text)) {
        call.kind = Some(Inert);
        return;
    }
    for &&(_, meaning, phrases) in INDEX.get(call.name).into_iter().flatten() {
        let mut phrases = phrases.split('|').map(str::trim);
        match meaning {
            Kind(kind)
                if call.kind == Some(RunKind::Other) && phrases.any(|phrase| starts_with(call.arguments, phrase)) =>
            {
                call.kind = Some(kind)
            }
            Kind(_) => {}
            Hazard(danger) => {
                if let Some(phrase) =
                    phrases.find(|phrase| contains(call.arguments, phrase)).filter(|_| !is_excused(call))
                {
                    shell.hazard(danger, format!("{} {phrase}", call.name).trim_end());
                }
            }
        }
    }
}

/// Applies the phrases to a script or a module that an interpreter runs, as in `python manage.py flush`.
pub fn apply_to_script(shell: &mut Shell<'_>, words: &[Value]) {
    let Some((script, arguments)) = words.split_first() else { return };
    let (name, kind) = (&program_name(&script.text), Some(RunKind::Other));
    apply(shell, &mut Call { name, arguments, input: None, origin: Origin::default(), kind, output: None });
}

/// Whether the call only shows what it would do, or removes something that comes back by itself.
pub fn is_excused(call: &Call<'_>) -> bool {
    let mut options = call.arguments.iter().take_while(|word| word.text != "--");
    options.any(|word| listed("--help --dry-run --dry-run=client --dry-run=server --dryrun", &word.text))
        || match call.name {
            "fdisk" | "sfdisk" | "gdisk" | "parted" => call.has_word("-l --list print") && call.arguments.len() <= 2,
            "cargo" => call.has_word("-n"),
            "manage.py" | "django-admin" | "django" => starts_with(call.arguments, "test"),
            "kubectl" | "oc" => {
                starts_with(call.arguments, "auth")
                    || (["delete pod", "delete job"].iter().any(|phrase| starts_with(call.arguments, phrase))
                        && !call.has_word("--all -A"))
            }
            _ => false,
        }
}

fn starts_with(arguments: &[Value], phrase: &str) -> bool {
    let mut operands = arguments.iter().filter(|word| !word.text.starts_with(['-', '+']));
    phrase.split(' ').all(|word| operands.next().is_some_and(|operand| is_word(operand, word)))
}

fn contains(arguments: &[Value], phrase: &str) -> bool {
    phrase.split_ascii_whitespace().all(|word| arguments.iter().any(|argument| is_word(argument, word)))
}

fn is_word(argument: &Value, word: &str) -> bool {
    word.strip_suffix('*').map_or(argument.text == word, |prefix| argument.text.starts_with(prefix))
}
