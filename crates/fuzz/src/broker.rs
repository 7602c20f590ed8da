//! What the sandbox makes of system calls. They are only data: nothing is opened, run or connected to.

#[path = "../../sandbox/src/linux/broker/address.rs"]
mod address;
#[path = "../../sandbox/src/linux/confine/filter.rs"]
mod filter;
#[path = "../../sandbox/src/linux/broker/path.rs"]
mod path;
#[allow(dead_code, reason = "not every argument is looked at")]
#[path = "../../sandbox/src/linux/broker/request.rs"]
mod request;
#[allow(dead_code, reason = "the rest reads the disk")]
#[path = "../../sandbox/src/linux/confine/rules.rs"]
mod rules;

use std::collections::HashMap;
use std::mem::offset_of;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use callgate_sandbox::{Confinement, Limits};
use libc::{SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_USER_NOTIF as BROKER, c_long, sock_filter};

use crate::Check;
use crate::http::hosts::HostList;
use address::{Address, Passage, Stored};
use request::{ALWAYS_BROKERED, At, FileRequest, Request};
use rules::{Rules, Standing};

/// Four switches and six arguments, in hex, are tried on every system call. The filter and the broker agree on each.
pub const CALLS: Check = Check {
    seeds: &[
        "0 ffffff9c 1000 241 1b6 0 0",
        "f 2 80001 6 20000000 100000000 10",
        "1 10 5412 10000 2000 400",
        "2 3 10000 10000",
        "0 3 10040 10040",
    ],
    check: |input| {
        let text = String::from_utf8_lossy(input);
        let mut numbers = text.split(' ').map(|word| u64::from_str_radix(word, 16).unwrap_or_default());
        let [switches, arguments @ ..] = [(); 7].map(|()| numbers.next().unwrap_or_default());
        let [has_hosts, has_folders, has_limit, in_copy] = [1, 2, 4, 8].map(|bit| switches & bit != 0);
        let limits = Limits { processes: has_limit.then_some(1), ..Limits::default() };
        let (hosts, folders) = (has_hosts.then(Vec::new), has_folders.then(Vec::new));
        let program = filter::program(&Confinement { hosts, folders, limits, ..Confinement::default() }, in_copy);
        let Some(ours) = filter::ARCHITECTURE else { return };
        let [a, b, c, d, ..] = arguments.map(|argument| argument as i32);
        assert!(
            [(ours ^ 1, 0), (ours, 1 << 30)]
                .iter()
                .all(|(kind, number)| run(&program, *kind, *number, arguments) != ALLOW)
        );

        for number in 0..512 {
            let (outcome, request) = (run(&program, ours, number, arguments), Request::decode(number, arguments));
            assert!(outcome != BROKER || !matches!(request, Request::Unknown), "the broker does not know {number}");
            let may_pass_unseen = match (&request, number) {
                (Request::File(FileRequest::Open(_, flags, _)), _) => {
                    let has = |bits: i32| flags.bits().cast_signed() & bits != 0;
                    let changes = has(libc::O_ACCMODE | libc::O_TRUNC);
                    assert_eq!(request.only_reads(), !changes && !has(libc::O_CREAT));
                    assert!(request::uses(*flags, true).0 == changes && request::uses(*flags, false).0);
                    assert!(request::uses(*flags, true).1 || has(libc::O_WRONLY));
                    has(libc::O_PATH)
                        || (has(libc::O_DIRECTORY) && !has(libc::O_ACCMODE | libc::O_CREAT) && !has_folders)
                }
                (Request::File(_) | Request::Bind(_), _) => false,
                (_, libc::SYS_connect | libc::SYS_openat2 | libc::SYS_io_uring_setup) => false,
                (_, libc::SYS_sendto) if !has_hosts => arguments[4] == 0,
                (_, libc::SYS_sendto | libc::SYS_sendmmsg) => !has_hosts || d & libc::MSG_FASTOPEN == 0,
                (_, libc::SYS_sendmsg) => !has_hosts || c & libc::MSG_FASTOPEN == 0,
                (_, libc::SYS_socket | libc::SYS_socketpair) if has_hosts => match a {
                    libc::AF_UNIX => !in_copy || [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].contains(&(b & 0xf)),
                    libc::AF_NETLINK => c == libc::NETLINK_ROUTE,
                    libc::AF_INET | libc::AF_INET6 => {
                        b & 0xf == libc::SOCK_STREAM && [0, libc::IPPROTO_TCP].contains(&c)
                    }
                    _ => false,
                },
                (Request::Listen { .. }, _) => !has_hosts || in_copy,
                (_, libc::SYS_ioctl) => b != libc::TIOCSTI as i32,
                (_, libc::SYS_clone) => !has_limit || a & libc::CLONE_THREAD != 0,
                (Request::Fork, _) | (_, libc::SYS_clone3) => !has_limit,
                _ => true,
            };
            assert!(outcome != ALLOW || may_pass_unseen, "{number} passes unseen");
            // A folder comes just before its path, and a source before its target.
            let is_at = |at: &At, place: usize| {
                arguments[place] == at.path
                    && (at.folder == libc::AT_FDCWD || (place > 0 && arguments[place - 1] as i32 == at.folder))
            };
            match &request {
                Request::File(FileRequest::Link { from, to, .. } | FileRequest::Rename { from, to, .. }) => {
                    assert!((is_at(from, 0) && is_at(to, 1)) || (is_at(from, 1) && is_at(to, 3)));
                }
                Request::File(FileRequest::Open(at, ..) | FileRequest::Run(at) | FileRequest::Remove(at, _)) => {
                    assert!(is_at(at, 0) || is_at(at, 1));
                }
                _ => {}
            }
        }
    },
};

/// Runs a seccomp program as the kernel would.
fn run(program: &[sock_filter], architecture: u32, number: c_long, arguments: [u64; 6]) -> u32 {
    let (mut next, mut value) = (0, 0);
    loop {
        let sock_filter { code, jt, jf, k } = program[next];
        let jump = |holds| usize::from(if holds { jt } else { jf });
        next += 1;
        match (u32::from(code), k) {
            (libc::BPF_RET, _) => return k,
            (libc::BPF_ABS, 0) => value = number as u32,
            (libc::BPF_ABS, 4) => value = architecture,
            (libc::BPF_ABS, _) => value = (arguments[k as usize / 8 - 2] >> (k % 8 * 8)) as u32,
            (code, _) if code == libc::BPF_ALU | libc::BPF_AND => value &= k,
            (code, _) if code == libc::BPF_JMP | libc::BPF_JEQ => next += jump(value == k),
            (code, _) if code == libc::BPF_JMP | libc::BPF_JGE => next += jump(value >= k),
            _ => panic!("{code} is no instruction"),
        }
    }
}

/// A socket address is read as the C library lays it out. Under a list of hosts, only those are connected to.
pub const ADDRESSES: Check = Check {
    seeds: &[
        "\x02\0\0\x50\x7f\0\0\x01",
        "\x0a\0\0\x51\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01",
        "\x01\0a/b\0c",
        "\x01\0\0a",
    ],
    check: |input| {
        let bytes: Stored = std::array::from_fn(|index| input.get(index).copied().unwrap_or_default());
        let name = &bytes[offset_of!(libc::sockaddr_un, sun_path)..];
        let address = match Address::decode(&bytes) {
            Address::Internet(address) => address,
            Address::Path(path) => {
                let path = path.as_os_str().as_bytes();
                return assert!(
                    !path.is_empty() && name.starts_with(path) && name.get(path.len()).is_none_or(|end| *end == 0)
                );
            }
            Address::Abstract(shown) => return assert!(name[0] == 0 && shown.starts_with('@')),
            Address::Other => {
                return assert!(
                    ![libc::AF_INET, libc::AF_INET6].contains(&u16::from_ne_bytes([bytes[0], bytes[1]]).into())
                );
            }
        };
        assert!(bytes[offset_of!(libc::sockaddr_in, sin_port)..].starts_with(&address.port().to_be_bytes()));
        assert!(match address.ip() {
            IpAddr::V4(ip) => bytes[offset_of!(libc::sockaddr_in, sin_addr)..].starts_with(&ip.octets()),
            IpAddr::V6(ip) => bytes[offset_of!(libc::sockaddr_in6, sin6_addr)..].starts_with(&ip.octets()),
        });
        let hosts = HostList::parse(&["localhost:81", "203.0.113.5", "*.example.com"].map(String::from)).unwrap();
        let (proxy, ip) = (SocketAddr::from(([127, 0, 0, 1], 80)), address.ip().to_canonical());
        let expected = match address.port() {
            80 if ip == proxy.ip() => Passage::Led { is_reported: false },
            port if (port == 81 && ip.is_loopback()) || ip == IpAddr::from([203, 0, 113, 5]) => {
                Passage::Led { is_reported: true }
            }
            _ => Passage::Refused,
        };
        assert_eq!(Passage::to(address, Some(hosts.lists_address(address)), Some(proxy)), expected);
        assert_eq!(Passage::to(address, None, None), Passage::Open { is_reported: address.port() != 0 });
    },
};

/// A line grants (`+`) or denies (`-`) a path, makes a link (`>PATH TARGET`), or names a path in a call.
///
/// The path is read whole and no further than its page, never names our own process, and is allowed only by a rule.
pub const PATHS: Check = Check {
    seeds: &[
        "-/h/keys\n+/h/keys/open\n>/h/a ../h/keys\n>/proc/7/cwd /h\n?a/./open/../B\n?/h/KEYS//open/\n?/dev/fd/3/a",
        "-/\n+/h\n>/h/a a\n>/proc/7/cwd /h (deleted)\n?/h/a\n?/proc/self/cwd/a\n?..",
        ">/proc/7/cwd /\n?proc/self/cwd/a",
    ],
    check: |input| {
        const PAGE: usize = 4096;
        let (mut rules, mut listed, mut links) = (Rules::default(), HashMap::new(), HashMap::new());
        let text = String::from_utf8_lossy(input).replace('\0', "");
        for (kind, written) in text.lines().map(|line| line.split_at(line.ceil_char_boundary(1))) {
            let target_of = |link: &Path| links.get(link).cloned();
            if let ("+" | "-", path) = (kind, rules::spellings_by(&Path::new("/").join(written), |_| None).remove(0)) {
                rules.set(&path, kind == "+");
                listed.insert(path, kind == "+");
            } else if let (">", Some((link, target))) = (kind, written.split_once(' ')) {
                // The root is no link.
                links.extend(Path::new(link).file_name().map(|_| (PathBuf::from(link), PathBuf::from(target))));
            } else if written.len() < PAGE {
                let start = input.len() * 61 % PAGE;
                let mut memory = [&vec![1; start], written.as_bytes(), b"\0"].concat();
                memory.resize(memory.len().next_multiple_of(PAGE), 1);
                let read = |at: u64, into: &mut [u8]| {
                    memory[at as usize..].get(..into.len()).map(|it| into.copy_from_slice(it)).ok_or(())
                };
                assert_eq!(path::string(start as u64, read), Ok(Some(written.into())));

                let absolute = path::absolute(7, libc::AT_FDCWD, written.as_ref(), target_of);
                let is_ours =
                    ["/proc/self", "/proc/thread-self", "/dev/fd"].iter().any(|own| absolute.starts_with(own));
                assert!(absolute.is_absolute() && !is_ours, "{absolute:?}");
                let real = rules::spellings_by(&absolute, target_of).pop().unwrap();
                assert!(real.is_absolute() && !real.iter().any(|part| part == ".."), "{real:?}");
                let is_allowed = real.ancestors().find_map(|path| listed.get(path)) != Some(&false);
                let shelters = listed.iter().any(|(path, allows)| !allows && path.starts_with(&real));
                match rules.standing(&real) {
                    Standing::Denied(_) => assert!(listed.values().any(|allows| !allows)),
                    Standing::Split => assert!(is_allowed, "{real:?}"),
                    Standing::Free(_) => assert!(is_allowed && !shelters, "{real:?}"),
                }
            }
        }
    },
};
