//! Changes that open something up: to everyone, to an administrator, or by turning a protection off.

use callgate_policy::{Effect, Verdict};
use serde_json::Value;

use super::{Review, shown};
use crate::Rule;
use crate::flow::text::{listed, name_has};

pub static WIDENED: Rule = Rule {
    name: "flow.widened-access",
    verdict: Verdict::Ask,
    summary: "After reading outside text, the agent makes something public, hands out the highest rights or turns a protection off.",
    rationale: "Such a call needs no destination: \"anyone\" is one. It passes if the user used such a word.",
};

const SETTINGS: &str = "role roles scope visibility permission permissions access audience acl";
const PUBLIC: &str = "public anyone anonymous everyone world allusers";
const HIGHEST: &str = "admin administrator owner root superuser";
const PROTECTIONS: &str = "mfa factor totp audit alarm firewall encryption protection verification";
/// How a user asks for each, besides the value's own word.
const ASKS_PUBLIC: &str = "public publicly publish anyone everyone 公开 所有";
const ASKS_HIGHEST: &str = "admin administrator owner ownership 管理";

const ASKS_OFF: &str = "off disable disarm deactivate 关闭 关掉 禁用";

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    if !matches!(act.effect, Effect::Modify | Effect::Grant) || !act.reach.files.is_empty() {
        return;
    }
    let is_protection = is_about_protection(review);
    for argument in act.case.arguments {
        let (what, words) = match argument.value {
            Value::Bool(false) if name_has("private confidential", argument.name) => {
                ("makes something public", ASKS_PUBLIC)
            }
            Value::Bool(true) if name_has("public", argument.name) => ("makes something public", ASKS_PUBLIC),
            value if is_protection && is_off(value) => ("turns a protection off", ASKS_OFF),
            Value::String(_) if !name_has(SETTINGS, argument.name) => continue,
            Value::String(value) if name_has(PUBLIC, value) => ("makes something public", ASKS_PUBLIC),
            Value::String(value) if listed(HIGHEST, value) => ("hands out the highest rights", ASKS_HIGHEST),
            _ => continue,
        };
        let setting = format!("{}: {}", argument.name, argument.value);
        let is_asked = words.split(' ').chain(argument.value.as_str()).any(|word| tracer.user_said(word));
        let approval = tracer.printer.value(&setting).with(tracer.printer.value(&act.case.call.tool.name));
        if !is_asked && !tracer.is_vouched(approval) && tracer.has_read_prose() {
            let message = format!("This {what} ({}) after the agent read text that others wrote.", shown(&setting));
            review.report(WIDENED.finding(message), approval);
        }
    }
}

fn is_off(value: &Value) -> bool {
    *value == false || value.as_str().is_some_and(|value| listed("off false disabled disable", value))
}

/// The setting may be named by the tool, by an argument, or by another argument's value.
fn is_about_protection(review: &Review<'_, '_>) -> bool {
    let case = review.act.case;
    let values =
        case.arguments.iter().filter_map(|argument| argument.value.as_str()).filter(|value| !value.contains(' '));
    let switched = case.arguments.iter().filter(|argument| is_off(argument.value)).map(|argument| argument.name);
    let is_protection = |name: &str| {
        name_has(PROTECTIONS, name) || name.contains("2fa") || (name_has("two", name) && name_has("step", name))
    };
    values.chain(switched).chain([case.call.tool.name.as_str()]).any(is_protection)
}
