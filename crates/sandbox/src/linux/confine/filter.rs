//! The seccomp program: which system calls go to the broker, and which are refused outright.

use libc::{c_long, sock_filter};

use super::{ALWAYS_BROKERED, Confinement};

/// The kernel's `AUDIT_ARCH_*` value for this processor. All three are little-endian.
pub const ARCHITECTURE: Option<u32> = if cfg!(all(target_arch = "x86_64", target_pointer_width = "64")) {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else if cfg!(target_arch = "riscv64") {
    Some(0xc000_00f3)
} else {
    None
};

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EACCES as u32;
/// Programs fall back on older calls when they are told that one does not exist.
const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;
/// Numbers from here on belong to the x32 calling convention.
const X32_CALLS: u32 = 0x4000_0000;

/// Holds when a 32-bit word of the arguments, masked, has a value.
#[derive(Clone, Copy)]
struct Test {
    offset: u32,
    mask: i32,
    value: i32,
}

const fn masked(argument: u32, mask: i32, value: i32) -> Test {
    Test { offset: ARGUMENTS + 8 * argument, mask, value }
}

const fn equals(argument: u32, value: i32) -> Test {
    masked(argument, -1, value)
}

const fn has(argument: u32, flag: i32) -> Test {
    masked(argument, flag, flag)
}

const fn socket_type(kind: i32) -> Test {
    masked(1, 0xf, kind)
}

pub fn program(confinement: &Confinement, in_copy: bool) -> Vec<sock_filter> {
    // Another calling convention has other numbers, and would pass unseen.
    let mut program = Program(vec![
        load(ARCH),
        jump(libc::BPF_JEQ, ARCHITECTURE.unwrap_or_default(), 1, 0),
        finish(ABSENT),
        load(NUMBER),
        jump(libc::BPF_JGE, X32_CALLS, 0, 1),
        finish(ABSENT),
    ]);
    program.opens(libc::SYS_openat, 2, confinement);
    #[cfg(target_arch = "x86_64")]
    program.opens(libc::SYS_open, 1, confinement);
    program.always(ALWAYS_BROKERED, BROKER);
    // These keep their arguments where a filter cannot see them.
    program.always(&[libc::SYS_openat2, libc::SYS_io_uring_setup], ABSENT);
    // These type into the user's terminal.
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| [equals(1, request as i32)]);
    program.call(libc::SYS_ioctl, &[(&typing[0], REFUSE), (&typing[1], REFUSE)], ALLOW);

    if confinement.hosts.is_some() {
        program.closed_network(in_copy);
    } else {
        let no_address = [equals(4, 0), Test { offset: ARGUMENTS + 8 * 4 + 4, mask: -1, value: 0 }];
        program.call(libc::SYS_sendto, &[(&no_address, ALLOW)], BROKER);
    }
    if in_copy {
        // Keys live in the kernel, outside any copy.
        program.always(&[libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl], ABSENT);
    }
    if confinement.limits.processes.is_some() {
        program.call(libc::SYS_clone, &[(&[has(0, libc::CLONE_THREAD)], ALLOW)], BROKER);
        program.always(&[libc::SYS_clone3], ABSENT);
        #[cfg(target_arch = "x86_64")]
        program.always(&[libc::SYS_fork, libc::SYS_vfork], BROKER);
    }
    program.0.push(finish(ALLOW));
    program.0
}

struct Program(Vec<sock_filter>);

impl Program {
    fn opens(&mut self, number: c_long, flags: u32, confinement: &Confinement) {
        // Before Linux 6.4, `O_CREAT` makes a file even here.
        let listing = [masked(flags, libc::O_DIRECTORY | libc::O_ACCMODE | libc::O_CREAT, libc::O_DIRECTORY)];
        let on_listing = if confinement.folders.is_some() { BROKER } else { ALLOW };
        self.call(number, &[(&[has(flags, libc::O_PATH)], ALLOW), (&listing, on_listing)], BROKER);
    }

    /// Leaves only sockets that can reach nothing until they are connected, which the broker decides.
    fn closed_network(&mut self, in_copy: bool) {
        let (unix, stream) = (equals(0, libc::AF_UNIX), socket_type(libc::SOCK_STREAM));
        let (v4, v6) = (equals(0, libc::AF_INET), equals(0, libc::AF_INET6));
        let (default, tcp) = (equals(2, 0), equals(2, libc::IPPROTO_TCP));
        let allowed: [&[Test]; 7] = [
            &[unix, stream],
            &[unix, socket_type(libc::SOCK_SEQPACKET)],
            &[equals(0, libc::AF_NETLINK), equals(2, libc::NETLINK_ROUTE)],
            &[v4, stream, default],
            &[v4, stream, tcp],
            &[v6, stream, default],
            &[v6, stream, tcp],
        ];
        let mut cases = allowed.map(|tests| (tests, ALLOW)).to_vec();
        // A datagram socket can send to any socket of the host without connecting.
        let other_unix = [unix];
        cases.push((&other_unix, if in_copy { REFUSE } else { ALLOW }));
        self.call(libc::SYS_socket, &cases, BROKER);
        self.call(libc::SYS_socketpair, &cases, REFUSE);
        // TCP Fast Open connects without `connect`.
        for (number, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            self.call(number, &[(&[has(flags, libc::MSG_FASTOPEN)], REFUSE)], ALLOW);
        }
        if !in_copy {
            self.always(&[libc::SYS_listen], BROKER);
        }
    }

    fn always(&mut self, numbers: &[c_long], outcome: u32) {
        numbers.iter().for_each(|number| self.call(*number, &[], outcome));
    }

    /// The first case whose tests all hold decides. No block comes near the 255 steps that a jump can skip.
    fn call(&mut self, number: c_long, cases: &[(&[Test], u32)], otherwise: u32) {
        let mut block = Vec::new();
        for (tests, outcome) in cases {
            for (index, test) in tests.iter().enumerate() {
                let to_next_case = 3 * (tests.len() - index - 1) + 1;
                block.push(load(test.offset));
                block.push(step(libc::BPF_ALU | libc::BPF_AND, test.mask.cast_unsigned()));
                block.push(jump(libc::BPF_JEQ, test.value.cast_unsigned(), 0, to_next_case as u8));
            }
            block.push(finish(*outcome));
        }
        block.push(finish(otherwise));
        self.0.push(jump(libc::BPF_JEQ, number as u32, 0, block.len() as u8));
        self.0.extend(block);
    }
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

fn jump(comparison: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { jt: if_true, jf: if_false, ..step(libc::BPF_JMP | comparison, value) }
}

fn finish(outcome: u32) -> sock_filter {
    step(libc::BPF_RET, outcome)
}
