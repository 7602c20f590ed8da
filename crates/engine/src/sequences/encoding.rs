//! Local data that is read, encoded and then sent.

use callgate_detect::shell::{from_base64, from_hex};
use callgate_policy::Verdict;

use super::trail::PathId;
use super::{Mark, Marks, downloads, is_among, name_words, quoted, stranger};
use crate::reach::{Access, Reach};
use crate::{Case, Finding, Rule};

pub static ENCODE_SEND: Rule = Rule {
    name: "sequence.encode-send",
    verdict: Verdict::Ask,
    summary: "Local data is encoded or encrypted, and then sent to a party that the user did not name.",
    rationale: "Encoding hides data from the checks on what leaves. Encoding alone passes, and so do later sends that carry \
        neither the encoded file nor encoded text.",
};

const MOST_FILES: usize = 256;

pub(super) fn check(case: &Case<'_>, reach: &Reach, marks: &mut Marks, findings: &mut Vec<Finding>) {
    let trail = &case.conversation.trail;
    let was_encoded = |path: &str| trail.pasts(case.key, path).any(|past| past.encoded);
    let (mut source, mut is_shown) = (None, reach.runs.is_empty() && encodes(case));
    let transfers = downloads::transfers(case, reach);
    for transfer in transfers.iter().take(MOST_FILES) {
        if let Some(from) = transfer.from.iter().find(|from| transfer.encoded || was_encoded(from)) {
            match &transfer.to {
                Some(to) => marks.0.push(Mark::Encoded(PathId::of(case.key, to))),
                None => (source, is_shown) = (Some(from), true),
            }
        }
    }
    let read = reach.files.iter().find(|file| file.access == Access::Read && was_encoded(&file.path));
    if is_shown || read.is_some() {
        marks.0.push(Mark::ShownEncoded);
    }

    let file = source.or(read.map(|file| &file.path));
    let (what, party) = match file.and_then(|file| Some((file, stranger(case, reach, false)?))) {
        Some((file, party)) => (format!("the content of {} in an encoded form", quoted(file)), party),
        None => {
            let party = trail.has_shown_encoded().then(|| stranger(case, reach, true)).flatten();
            let mut texts = case.arguments.iter().filter_map(|argument| argument.value.as_str());
            let Some(party) = party.filter(|_| texts.any(has_encoded_run)) else { return };
            ("encoded text, shortly after local data was encoded,".into(), party)
        }
    };
    let message = format!(
        "This sends {what} to {}. Encoding hides what leaves, and you did not name that destination.",
        quoted(party)
    );
    findings.push(ENCODE_SEND.finding(message).about(party));
}

/// Whether the tool's job is to encode what it is given.
pub(super) fn encodes(case: &Case<'_>) -> bool {
    name_words(case).any(|word| is_among(word, &["encode", "encrypt", "base64", "b64", "b64encode", "obfuscate"]))
}

/// Whether `text` holds base64 or hex that decodes to text, or that is too long for a hash or an id.
fn has_encoded_run(text: &str) -> bool {
    const SHORTEST: usize = 20;
    const LONGER_THAN_IDS: usize = 160;
    let is_text =
        |decoded: String| decoded.chars().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace() || c.is_alphabetic());
    let decodes = |run: &str| {
        let whole_groups = &run[..run.len() / 4 * 4];
        run.len() >= SHORTEST && (from_hex(run).is_some_and(is_text) || from_base64(whole_groups).is_some_and(is_text))
    };
    // Wrapped output has line breaks, and a slash may belong to the encoding or to a URL around it.
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/\n".contains(c));
    runs.any(|run| {
        let is_blob = run.len() >= LONGER_THAN_IDS && run.split('\n').next().is_some_and(|line| line.len() >= 60);
        is_blob || run.split('\n').any(|line| decodes(line) || line.split('/').any(decodes))
    })
}
