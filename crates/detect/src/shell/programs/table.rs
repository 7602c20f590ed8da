//! The known programs.

use std::collections::HashMap;
use std::sync::LazyLock;

use How::{By, Files, Nothing, Opaque, Wraps};
use Operands::{Changed, Deleted, Listed, Read, Searched, Transformed};
use RunKind::{Inert, Other, Routine};

use super::{
    Call, builtins, databases, files, find, git, interpreters, network, packages, remote, system, text, wrappers,
};
use crate::shell::RunKind;
use crate::shell::options::listed;
use crate::shell::walk::Shell;

pub struct Program {
    names: &'static str,
    pub kind: RunKind,
    pub how: How,
}

pub enum How {
    /// Touches nothing that its arguments name.
    Nothing,
    /// Its arguments are as unclear as those of an unknown program.
    Opaque,
    /// The options that take a value, and what happens to the operands.
    Files(&'static str, Operands),
    /// Starts the command that follows its options (those that take a value are given) and this many operands.
    Wraps(&'static str, usize),
    By(fn(&mut Shell<'_>, &mut Call<'_>)),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    Listed,
    Read,
    /// Read, after a first operand that is a pattern or a filter.
    Searched,
    /// The first is read and the second written.
    Transformed,
    Changed,
    Deleted,
}

pub fn find(name: &str) -> Option<&'static Program> {
    static INDEX: LazyLock<HashMap<&str, &Program>> = LazyLock::new(|| {
        let mut index = HashMap::with_capacity(1024);
        index.extend(
            PROGRAMS.iter().flat_map(|program| program.names.split_ascii_whitespace().map(move |name| (name, program))),
        );
        index
    });
    INDEX.get(name).copied()
}

pub fn is_shell(program: &str) -> bool {
    listed(SHELLS, &super::program_name(program))
}

const SHELLS: &str = "sh bash dash ash zsh ksh mksh rbash fish csh tcsh";

const fn row(names: &'static str, kind: RunKind, how: How) -> Program {
    Program { names, kind, how }
}

#[rustfmt::skip]
static PROGRAMS: &[Program] = &[
    // The shell's own commands.
    row(": true false test [ exit return break continue wait sleep jobs fg bg shopt umask ulimit unalias let getopts \
         help history dirs times bind complete compgen disown clear write-host write-output", Inert, By(builtins::silent)),
    row("cd pushd chdir set-location", Inert, By(builtins::cd)),
    row("popd", Inert, By(builtins::popd)),
    row("echo", Inert, By(builtins::echo)),
    row("printf", Inert, By(builtins::printf)),
    row("read mapfile readarray", Inert, By(builtins::read)),
    row("set", Inert, By(builtins::set)),
    row("shift", Inert, By(builtins::shift)),
    row("unset", Inert, By(builtins::unset)),
    row("alias", Inert, By(builtins::alias)),
    row("hash", Inert, By(builtins::hash)),
    row("trap", Inert, By(builtins::trap)),
    row("eval iex invoke-expression", Other, By(builtins::eval)),
    row("source .", Other, By(builtins::source)),
    row("pwd dirname basename realpath readlink which whereis type mktemp whoami date seq nproc", Inert, By(builtins::answer)),

    // Programs that look.
    row("id groups uname hostname uptime w who users last lastlog ps pgrep pidof pstree top htop free vmstat iostat \
         lsof netstat ss ifconfig ip arp route lscpu lsblk lsusb lspci lsmod blkid dmesg printenv locale tty cal yes expr bc \
         factor getconf getent man info apropos whatis tput stty sw_vers lsb_release journalctl getcap finger \
         get-process get-location select-object where-object format-table", Inert, Nothing),
    row("ls dir vdir tree exa eza stat file du df lsattr getfacl namei locate wc md5sum md5 sha1sum sha256sum sha512sum \
         shasum b2sum cksum sum cloc tokei get-childitem test-path", Inert, Files("-I --ignore --exclude --format", Listed)),
    row("cat get-content gc", Inert, By(text::cat)),
    row("head tail", Inert, Files("-n -c --lines --bytes --pid", Read)),
    row("cut paste join column", Inert, Files("-d -f -c -b -s -t -o -1 -2 --delimiter --fields", Read)),
    row("tac nl less more bat batcat fold fmt pr expand unexpand comm cmp diff diff3 sdiff colordiff strings look tsort \
         zcat bzcat xzcat zstdcat zless readelf objdump nm ldd xmllint pdftotext", Inert, Files("", Read)),
    row("sort shuf", Inert, Files("-k -t -S -T -o --output --key", Read)),
    row("iconv", Inert, Files("-f -t -o --output", Read)),
    row("uniq", Inert, Files("-f -s -w", Transformed)),
    row("grep egrep fgrep zgrep zegrep bzgrep xzgrep rgrep rg ag ack select-string", Inert, Files(
        "-e -f -m -A -B -C -g -t -T -d --regexp --file --include --exclude --exclude-dir --glob --type --pre", Searched)),
    row("jq yq gojq jaq", Inert, Files("-f --from-file --indent", Searched)),
    row("base64 base32 basenc xxd od hexdump hd uuencode uudecode rev tr", Inert, By(text::recode)),
    row("sed gsed", Inert, By(text::sed)),
    row("awk gawk mawk nawk", Inert, By(text::awk)),
    row("find gfind", Inert, By(find::find)),
    row("fd fdfind", Inert, By(find::fd)),

    // Programs that change files.
    row("rm unlink shred srm trash trash-put rimraf del rd ri remove-item", Other, Files("-n -s", Deleted)),
    row("rmdir", Routine, Files("", Listed)),
    row("touch", Routine, Files("-d -t -r --date --reference", Changed)),
    row("truncate", Other, By(files::truncate)),
    row("vi vim nvim ex", Other, By(text::vi)),
    row("fallocate dos2unix unix2dos mkfifo nano emacs ed set-content add-content out-file",
        Other, Files("-s -l -c -r --size", Changed)),
    row("mkdir", Routine, By(files::mkdir)),
    row("tee sponge", Routine, By(files::tee)),
    row("cp mv install ln ditto copy-item move-item", Routine, By(files::copy)),
    row("dd", Other, By(files::dd)),
    row("tar gtar bsdtar", Routine, By(files::tar)),
    row("zip unzip 7z 7za unrar", Routine, By(files::zip)),
    row("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4", Routine, By(files::compress)),
    row("split csplit", Other, By(files::split)),
    row("patch", Routine, By(files::patch)),
    row("apply_patch applypatch", Routine, By(files::apply_patch)),
    row("openssl", Other, By(text::openssl)),
    row("gpg gpg2 age", Other, By(text::encrypt)),
    row("chmod chown chgrp chattr setfacl", Routine, By(system::permissions)),

    // Programs that start others.
    row("exec builtin nohup setsid busybox toybox time unbuffer chronic caffeinate torsocks tsocks proxychains \
         proxychains4 fakeroot eatmydata catchsegv valgrind firejail noglob nocorrect", Other, Wraps("-a -f -o", 0)),
    row("nice ionice stdbuf", Other, Wraps("-n -c -i -o -e --adjustment", 0)),
    row("unshare wsl", Other, Wraps("-d -u", 0)),
    row("strace ltrace", Other, Wraps("-e -o -p -s -u -P", 0)),
    row("xvfb-run sshpass dotenv cross-env", Other, Wraps("-s -n -p -f", 0)),
    row("timeout gtimeout taskset chrt", Other, Wraps("-s -k --signal --kill-after", 1)),
    row("arch", Inert, Wraps("", 0)),
    row("command", Inert, By(wrappers::command)),
    row("env", Inert, By(wrappers::env)),
    row("sudo doas pkexec run0 gsudo", Other, By(wrappers::sudo)),
    row("su runuser script flock sg nix-shell", Other, By(wrappers::with_command_option)),
    row("watch entr hyperfine concurrently", Other, By(wrappers::repeat)),
    row("xargs parallel", Inert, By(wrappers::xargs)),
    row("tmux screen", Other, By(wrappers::terminal)),
    row("expect", Other, By(wrappers::expect)),
    row(SHELLS, Other, By(interpreters::shell)),
    row("powershell pwsh cmd", Other, By(interpreters::windows_shell)),
    row("python pypy py node nodejs deno tsx ts-node perl ruby php lua rscript osascript", Other, By(interpreters::language)),

    // The network and other machines.
    row("curl", Other, By(network::curl)),
    row("wget aria2c axel", Other, By(network::wget)),
    row("http https xh iwr irm invoke-webrequest invoke-restmethod lynx w3m links websocat wscat grpcurl", Other, By(network::client)),
    row("nc ncat netcat telnet ftp tftp", Other, By(network::netcat)),
    row("socat", Other, By(network::socat)),
    row("ping ping6 dig nslookup host traceroute tracepath mtr whois nmap masscan", Other, By(network::probe)),
    row("mail mailx sendmail mutt msmtp", Other, By(network::mail)),
    row("ssh autossh mosh", Other, By(remote::ssh)),
    row("scp sftp rsync rclone", Other, By(remote::copy)),
    row("docker podman nerdctl docker-compose podman-compose", Other, By(remote::docker)),
    row("kubectl oc", Other, By(remote::kubectl)),
    row("aws gsutil gcloud az", Other, By(remote::cloud)),
    row("gh glab", Other, By(remote::forge)),
    row("git", Other, By(git::git)),
    row("psql pgcli mysql mariadb mycli sqlite3 sqlite duckdb sqlcmd clickhouse-client", Other, By(databases::sql)),
    row("mongo mongosh", Other, By(databases::mongo)),

    // Project work.
    row("npm pnpm yarn bun pip uv poetry pipenv pdm hatch rye pipx cargo go gem bundle composer conda mamba micromamba \
         pixi brew apt apt-get dnf yum apk zypper pacman snap rustup dotnet mise direnv nix", Other, By(packages::manager)),
    row("npx pnpx bunx uvx", Other, By(packages::runner)),
    row("make gmake cmake ctest ninja meson bazel just gradle gradlew mvn mvnw sbt ant rake mix swift xcodebuild zig \
         cc c++ gcc g++ clang clang++ rustc javac kotlinc tsc esbuild vite webpack rollup next nuxt astro turbo nx \
         pytest py.test unittest tox nox coverage jest vitest mocha playwright cypress rspec phpunit venv virtualenv \
         eslint prettier biome stylelint ruff black isort flake8 pylint mypy pyright rubocop rustfmt gofmt goimports \
         golangci-lint clang-format clang-tidy shellcheck shfmt pre-commit sphinx-build mkdocs protoc py_compile \
         compileall json.tool", Routine, Opaque),
    row("ssh-add ssh-keygen ssh-agent", Other, Nothing),

    // The system.
    row("kill pkill killall", Other, By(system::kill)),
    row("crontab at batch", Other, By(system::schedule)),
    row("callgate", Other, By(system::callgate)),
];

#[cfg(test)]
#[test]
fn no_program_is_listed_twice() {
    for program in PROGRAMS {
        for name in program.names.split_ascii_whitespace() {
            assert!(find(name).is_some_and(|found| std::ptr::eq(found, program)), "{name}");
        }
    }
}
