//! One module for each command, or family of commands.

mod access;
mod approvals;
mod audit;
mod check;
mod console;
mod demo;
mod doctor;
mod explain;
mod hook;
mod install;
mod judge;
mod log;
mod login;
mod manual;
pub mod monitor;
mod orders;
mod policy;
mod preview;
mod probe;
mod selection;
mod serve;
mod trust;
mod tuning;
mod vet;
mod wrap;

use std::process::ExitCode;

use anyhow::Result;

// Deferred, so that a start builds only its own options. A doc comment on a group of options would then replace its
// command's description.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Guard one server: put `callgate wrap --` before its command, or give its URL
    Wrap(wrap::Args),
    /// Sign in to a remote server
    Login(login::Args),
    /// Watch a scripted agent meet the gate
    Demo(demo::Args),
    /// Protect the agent hosts on this machine
    Install(install::InstallArgs),
    /// Undo `install`
    Uninstall(install::UninstallArgs),
    /// Prove each protection with a harmless probe
    Doctor(doctor::Args),
    /// Answer one hook event of an agent host
    Hook(hook::Args),
    /// Lift the guard for a set time
    Pause(orders::PauseArgs),
    /// List the calls that wait for a person
    Approvals(approvals::ListArgs),
    /// Let one waiting call run, once
    Approve(approvals::ApproveArgs),
    /// Refuse a waiting call
    Reject(approvals::RejectArgs),
    /// Lift a conversation's quarantine
    Release(orders::ConversationArgs),
    /// End a conversation, so that what it has read no longer counts
    End(orders::ConversationArgs),
    /// List remembered destinations, or ask about one again
    Forget(orders::ForgetArgs),
    /// Look for poisoned tool definitions
    Scan(vet::ScanArgs),
    /// Show each tool's tier and argument roles, and why
    Tools(vet::ToolsArgs),
    /// Review and accept what a server has changed
    Pin(vet::PinArgs),
    #[command(hide = true)]
    Dialog(vet::DialogArgs),
    /// Call a server's tools on a throwaway copy, and report what they really do
    Probe(probe::Args),
    /// Run a command on a throwaway copy, and show what it would change
    Preview(preview::Args),
    /// Work on a policy
    Policy(policy::Args),
    /// Decide a call without running it
    Check(check::Args),
    /// Explain a decision or a rule
    Explain(explain::Args),
    /// Show the audit log
    Log(log::Args),
    /// Verify or erase from the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Guard servers for a team, over HTTP
    Serve(serve::Args),
    #[command(flatten)]
    Access(access::Command),
    /// Answer questions and see what the gate does, in a browser
    Console(console::Args),
    /// Show and correct the trust score
    #[command(subcommand)]
    Trust(trust::Command),
    /// Measure the policy's judge, or have it review tools, results and drift
    #[command(subcommand)]
    Judge(judge::Command),
    #[command(flatten)]
    Tuning(tuning::Command),
    #[command(flatten)]
    Monitor(monitor::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Wrap(args) => wrap::run(args),
            Self::Login(args) => login::run(args),
            Self::Demo(args) => demo::run(args),
            Self::Install(args) => install::install(args),
            Self::Uninstall(args) => install::uninstall(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Hook(args) => hook::run(args),
            Self::Pause(args) => orders::pause(args),
            Self::Approvals(args) => approvals::list(args),
            Self::Approve(args) => approvals::approve(args),
            Self::Reject(args) => approvals::reject(args),
            Self::Release(args) => orders::release(args),
            Self::End(args) => orders::end(args),
            Self::Forget(args) => orders::forget(args),
            Self::Scan(args) => vet::scan(args),
            Self::Tools(args) => vet::tools(args),
            Self::Pin(args) => vet::pin(args),
            Self::Dialog(args) => vet::dialog(args),
            Self::Probe(args) => probe::run(args),
            Self::Preview(args) => preview::run(args),
            Self::Policy(args) => policy::run(args),
            Self::Check(args) => check::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Log(args) => log::run(args),
            Self::Audit(command) => audit::run(command),
            Self::Serve(args) => serve::run(args),
            Self::Access(command) => access::run(command),
            Self::Console(args) => console::run(args),
            Self::Trust(command) => trust::run(command),
            Self::Judge(command) => judge::run(command),
            Self::Tuning(command) => tuning::run(command),
            Self::Monitor(command) => monitor::run(command),
            Self::Manual(command) => manual::run(command),
        }
    }
}
