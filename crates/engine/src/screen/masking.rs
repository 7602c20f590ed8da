//! Replaces secrets and personal data in results with placeholders.

use std::collections::BTreeSet;
use std::ops::Range;

use callgate_detect::content::{PersonalKind, Scan, Secret, merge_secrets};
use callgate_policy::settings::results::PersonalData;
use callgate_policy::{Profile, ToolPolicy, Verdict};

use super::json::{self, Token, Tokens};
use super::placeholder::placeholder;
use super::{Edit, Part, Screening, counted};
use crate::{Key, Rule};

pub(super) static SECRET: Rule = Rule {
    name: "results.secret",
    verdict: Verdict::Allow,
    summary: "A result holds a token, a private key or a credential.",
    rationale: "Whatever the model reads, a hijacked agent can send on. Only the secret is replaced, by a placeholder; \
                the rest of the result arrives. Examples, variable references and one-time codes pass.",
};

pub(super) static PERSONAL: Rule = Rule {
    name: "results.personal-data",
    verdict: Verdict::Allow,
    summary: "A result holds personal data that the policy masks.",
    rationale: "Masking is off outside the `strict` profile, because most work with mail or payments needs these values.",
};

pub(super) fn apply(key: &Key, policy: &ToolPolicy, parts: &[Part<'_>], scans: &[Scan], screening: &mut Screening) {
    let settings = &policy.settings.results;
    let masks_secrets = settings.mask_secrets.unwrap_or(true);
    let masks_personal = settings.mask_personal.unwrap_or(policy.profile == Profile::Strict);
    let is_masked =
        |kind| masks_personal && settings.personal_kinds.as_ref().is_none_or(|kinds| kinds.contains(&setting(kind)));

    let (mut personal, mut secret_kinds) = (Vec::new(), BTreeSet::new());
    for ((part, scan), edits) in parts.iter().zip(scans).zip(&mut screening.edits) {
        secret_kinds.extend(scan.secrets.iter().map(|secret| secret.kind));
        let mut spans = if masks_secrets { scan.secrets.clone() } else { Vec::new() };
        for item in &scan.personal {
            if !personal.contains(&item.kind) {
                personal.push(item.kind);
            }
            if is_masked(item.kind) {
                spans.push(Secret { span: item.span.clone(), kind: item.kind.name() });
            }
        }
        merge_secrets(&mut spans);
        let mut mask = |kind: &str, value: &str| {
            let word = placeholder(key, kind, value);
            screening.masked.push((word.clone(), value.into()));
            word
        };
        if part.json && !spans.is_empty() {
            mask_json(*part, &spans, edits, mask);
        } else {
            edits.extend(spans.into_iter().map(|Secret { span, kind }| (span.clone(), mask(kind, &part.text[span]))));
        }
    }
    screening.masked.sort_unstable();
    screening.masked.dedup();
    screening.labels = personal.iter().map(|kind| kind.name().into()).collect();

    if !secret_kinds.is_empty() {
        let (count, kinds) =
            (scans.iter().map(|scan| scan.secrets.len()).sum(), Vec::from_iter(secret_kinds).join(", "));
        screening
            .findings
            .push(SECRET.finding(format!("The result holds a secret ({kinds}) in {}.", counted(count, "place"))));
    }
    let masked: Vec<_> = personal.into_iter().filter(|&kind| is_masked(kind)).map(PersonalKind::name).collect();
    if !masked.is_empty() {
        screening.findings.push(PERSONAL.finding(format!("The result holds personal data ({}).", masked.join(", "))));
    }
}

fn setting(kind: PersonalKind) -> PersonalData {
    match kind {
        PersonalKind::Card => PersonalData::Card,
        PersonalKind::Iban => PersonalData::Iban,
        PersonalKind::Mail => PersonalData::Mail,
        PersonalKind::Phone => PersonalData::Phone,
        PersonalKind::NationalId => PersonalData::NationalId,
    }
}

/// Fits `spans` to the strings and numbers that they touch, so that the value keeps its shape and types.
fn mask_json(part: Part<'_>, mut spans: &[Secret], edits: &mut Vec<Edit>, mut mask: impl FnMut(&str, &str) -> String) {
    let bytes = part.text.as_bytes();
    for (token, place) in Tokens::of(part) {
        spans = &spans[spans.iter().take_while(|secret| secret.span.end <= place.start).count()..];
        let mut touching = spans.iter().take_while(|secret| secret.span.start < place.end);
        match token {
            _ if spans.is_empty() => return,
            Token::Scalar if matches!(bytes[place.start], b'-' | b'0'..=b'9') && touching.next().is_some() => {
                edits.push((place, "0".into()));
            }
            Token::String => {
                let Range { start: mut done, end: close } = place.start + 1..place.end - 1;
                for Secret { span, kind } in touching {
                    let start = json::boundary_before(bytes, done, span.start.min(close));
                    done = json::boundary_after(bytes, start, span.end.min(close));
                    // Hashing the decoded text gives the placeholder that plain text would get.
                    edits.extend(
                        (start < done).then(|| (start..done, mask(kind, &json::unescaped(&part.text[start..done])))),
                    );
                }
            }
            _ => {}
        }
    }
}
