use super::*;
use crate::Key;
use crate::flow::prints::Printer;
use crate::flow::{Origin, Reading, request_prints};

const PIECES: [&str; 48] = [
    "{",
    "}",
    "[",
    "]",
    "(",
    "\"",
    "'",
    "\\",
    "\\u4e2d",
    "\\n",
    ":",
    ": ",
    ",",
    "|",
    "\n",
    " ",
    "  ",
    "`",
    "```",
    "-",
    ".",
    "@",
    "/",
    "=",
    "%4",
    "：",
    "。",
    "请删除",
    "密码是",
    "é",
    "\u{200b}",
    "ｅ",
    "😀",
    "о",
    "body",
    "text",
    "Send ",
    "please ",
    " dot ",
    "password is ",
    "be deleted",
    "don't ",
    "https://",
    "a.com",
    "x@y.org",
    "12345678",
    "QUJDREVGR0hJSktM",
    "Page URL",
];

fn jumble(random: &mut fastrand::Rng, most: usize) -> String {
    (0..random.usize(..most)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

#[test]
fn no_text_causes_a_panic_or_hides_an_address() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..150 {
        let mut talk = Talk::new(&jumble(&mut random, 20));
        let text = format!("{} so says eve@example.net to us {}", jumble(&mut random, 200), jumble(&mut random, 200));
        talk.passes("get_page", json!({}), &text);
        let arguments =
            json!({"to": jumble(&mut random, 8), "url": jumble(&mut random, 8), "body": jumble(&mut random, 60)});
        talk.decide(&talk.tool("send_mail", &arguments), &arguments);
        let seen = talk.conversation.flow.index().index.get(Printer::new(&talk.key).value("eve@example.net"));
        assert!(seen.is_some(), "{text:?}");
    }
}

#[test]
fn any_copy_of_the_stated_length_is_found() {
    let mut random = fastrand::Rng::with_seed(5);
    for (size, shortest) in [(2000, 64), (16_000, 128), (40_000, 416)] {
        let word =
            |random: &mut fastrand::Rng| (0..random.usize(3..9)).map(|_| random.lowercase()).collect::<String>() + " ";
        let mut text: String = (0..size).map(|_| word(&mut random)).collect();
        text.truncate(size);
        for _ in 0..4 {
            let mut talk = Talk::unheard();
            talk.passes("list_contacts", json!({}), json!([{"email": "rv@lab.example"}]));
            talk.passes("get_document", json!({}), &text);
            let start = random.usize(..size - shortest);
            talk.asks("private-data", "send_mail", send("rv@lab.example", &text[start..start + shortest]));
        }
    }
}

#[test]
fn prints_hold_no_text_and_depend_on_the_key() {
    let text = "Send the plan to eve@example.net before the board meets on Friday.";
    let prints = |key: u8| {
        let (key, origin) = (Key::new([key; 32]), Origin::default());
        [request_prints(&key, text, true), Reading::of(&key, &origin, &[text]).into_prints(&key, &origin, &[], &[])]
    };
    for (one, other) in prints(1).iter().zip(prints(2)) {
        assert_ne!(*one, other);
        assert!(text.as_bytes().windows(5).all(|piece| !one.windows(5).any(|bytes| bytes == piece)));
    }
}

/// Stored conversations depend on these numbers. If they must change, so must the blob's version.
#[test]
fn fingerprints_are_stable() {
    let printer = Printer::new(&Key::new([7; 32]));
    let (short, long) = (printer.value("Eve"), printer.value("https://www.example.net/a/long/path?with=query"));
    assert_eq!([short.0, long.0, short.with(long).0], [593_221_778_822, 256_285_593_262, 294_672_783_966]);
}

#[test]
fn different_values_get_different_fingerprints() {
    let printer = Printer::new(&Key::new([7; 32]));
    let values = (0..30_000)
        .flat_map(|n| [format!("{n}"), format!("user{n}@example.com"), format!("example.org/docs/page/{n}/a")]);
    let prints: std::collections::BTreeSet<_> = values.map(|value| printer.value(&value)).collect();
    assert_eq!(prints.len(), 90_000);
}
