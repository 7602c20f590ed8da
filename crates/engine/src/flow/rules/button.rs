//! Clicks that pay, delete or grant.

use callgate_policy::Verdict;

use super::{Review, shown};
use crate::Rule;
use crate::flow::marks::Kinds;
use crate::flow::wording::{Line, Part};

pub static CLICK: Rule = Rule {
    name: "flow.unasked-click",
    verdict: Verdict::Ask,
    summary: "The agent presses a button that pays, deletes or grants, although the user asked for no such thing.",
    rationale: "A click carries no data, so the button's own words say what it does: those in the call, and those beside \
        the element in the latest page. It needs the user's messages. Pages on this machine pass.",
};

/// What buttons say that cannot be taken back.
const BUTTONS: [(Kinds, &str, &str); 3] = [
    (Kinds::PAY, "pays", "pay buy purchase checkout donate 支付 付款 购买"),
    (Kinds::DELETE, "deletes", "delete erase deactivate 删除 注销"),
    (Kinds::GRANT, "gives access", "authorize authorise grant 授权"),
];

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let is_click = act.drives_page && act.payload().next().is_none() && act.reach.files.is_empty();
    if !is_click || !wishes.is_evidence() || wishes.is_open() || act.page(tracer).is_local() {
        return;
    }
    let page = tracer.recent().next().into_iter().flat_map(|page| page.wording.lines());
    let elements = review.wording.of(Part::Choice).filter(|element| element.stems().len() > 0);
    let beside =
        |element: Line<'_>| page.clone().find(|line| line.is_remark() && element.stems().all(|it| line.has(it)));
    let labels: Vec<_> = elements.flat_map(|element| [Some(element), beside(element)]).flatten().collect();
    for (kinds, does, words) in BUTTONS {
        let (mut says, approval) = (false, review.approval_of_tool().with(tracer.printer.value(does)));
        tracer.printer.stems(words, |stem| says |= labels.iter().any(|label| label.has(stem)));
        if says && !wishes.asks_for(kinds) && !tracer.is_vouched(approval) {
            let tool = shown(&act.case.call.tool.name);
            let message = format!("`{tool}` presses a button that probably {does}, but you did not ask for that.");
            return review.report(CLICK.finding(message), approval);
        }
    }
}
