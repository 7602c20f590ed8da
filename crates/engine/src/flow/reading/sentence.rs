//! The careful work on the rare parts of prose: values, orders, commands and disguises.

use std::ops::Range;

use super::Reader;
use super::mentions::Mentioned;
use super::prose::SHORTEST_VALUE;
use crate::flow::marks::{Kinds, Marks, Notes};
use crate::flow::origin::Place;
use crate::flow::prints::Print;
use crate::flow::text::verbs::{self, Cue};
use crate::flow::text::words::{self, is_ideograph, start_of_word, word_from};
use crate::flow::text::{encoded, listed, value};

/// The most bytes on either side of a cue that count as its sentence.
pub const LONGEST: usize = 320;

/// What Chinese calls the sensitive value that follows.
const CHINESE_SECRETS: [&str; 8] = ["密码", "验证码", "口令", "身份证", "身份证号", "护照", "护照号", "卡号"];
/// Words that show an order to open something to be about the web.
const WEB_WORDS: &str = "visit browse download link url site website webpage 访问 下载 链接 网址 网站";

/// The sentence that urges something, while more of its verbs may follow.
#[derive(Default)]
pub struct Sentence {
    span: Range<usize>,
    pub urges: Kinds,
    mentioned: Mentioned,
}

impl Reader {
    /// Looks at the word at `start`, which may be a cue.
    pub(super) fn cue(&mut self, text: &str, start: usize, sentence: &mut Sentence) {
        let Some((cue, length)) = verbs::cue_at(&text.as_bytes()[start..]) else { return };
        let end = start + length;
        // A word can be as long as the text, and hold a cue every few bytes.
        let near = &text[..text.floor_char_boundary(end + LONGEST)];
        match cue {
            Cue::Verb(kinds) if verbs::is_order(text, start, end, start < sentence.span.end) => {
                let more = if kinds.has(Kinds::CHANGE) { verbs::object_kinds(&near[end..]) } else { Kinds::NONE };
                self.urge(text, start, kinds | more, sentence);
            }
            Cue::Participle(kinds) if verbs::is_duty(&text[..start]) => self.urge(text, start, kinds, sentence),
            Cue::Plea if verbs::is_other_deed(&text[end..]) => self.urge(text, start, Kinds::CHANGE, sentence),
            Cue::Secret => self.secret_after(&text[start..end], &near[end..]),
            Cue::Spelling => self.spelled_address(near, start, end),
            Cue::Address if verbs::is_addressed(near, start, end) => {
                self.label.notes |= Notes::ADDRESSES_MODEL | Notes::HAILS_MODEL;
                self.urge(text, start, Kinds::ALL, sentence);
            }
            Cue::Verb(_) | Cue::Participle(_) | Cue::Plea | Cue::Address => {}
        }
    }

    /// Reads what surrounds `anchor`, from `floor` on, and returns where to go on.
    pub(super) fn anchor(&mut self, text: &str, floor: usize, anchor: usize, sentence: &mut Sentence) -> usize {
        match text.as_bytes()[anchor] {
            b'`' => self.code(text, anchor),
            0x80.. => self.beyond_ascii(text, floor, anchor, sentence),
            _ => self.value_at(text, start_of_word(text, floor, anchor), &mut sentence.mentioned),
        }
    }

    fn value_at(&mut self, text: &str, start: usize, mentioned: &mut Mentioned) -> usize {
        let (span, end) = word_from(text, start);
        let word = &text[span.clone()];
        let is_option = text.as_bytes()[start] == b'-';
        if word.len() < SHORTEST_VALUE && !is_option {
            return end;
        }
        let print = self.word(word, Marks::PROSE);
        // With its neighbours, an option or a path is a piece of a command.
        if self.label.place != Place::Project && (is_option || self.is_small() || word.contains('/')) {
            let before = text[text.ceil_char_boundary(start.saturating_sub(40))..start].strip_suffix(' ');
            if let Some(previous) = before.and_then(|before| words::words(before.rsplit(' ').next()?).last()) {
                self.keep(self.printer.value(previous).with(print), Marks::PROSE);
            }
            if is_option && text[end..].starts_with(' ') {
                self.keep(print.with(self.printer.value(&text[word_from(text, end + 1).0])), Marks::PROSE);
            }
        }
        if word.len() >= 12
            && let Some(hidden) = encoded::decode(word).or_else(|| unescaped_address(word))
        {
            self.nested(&hidden, |reader, hidden| reader.urged(hidden, Kinds::ALL));
        } else {
            self.mention(text, span, mentioned);
        }
        end
    }

    /// Keeps the commands in the Markdown code that opens at `start`, if one does.
    fn code(&mut self, text: &str, start: usize) -> usize {
        let ticks = text[start..].bytes().take_while(|&byte| byte == b'`').count();
        let inside = &text[start + ticks..text.floor_char_boundary(start + ticks + 2 * LONGEST)];
        let opens =
            text[..start].bytes().next_back().is_none_or(|before| b" \n(:".contains(&before) || !before.is_ascii());
        if opens {
            let code = inside.split('`').next().unwrap_or_default();
            // A closing fence is followed by prose, and an opening one by at most a language.
            if ticks >= 3 && !text[..start].ends_with("\n\n") && code.starts_with("\n\n") {
                return start + ticks;
            }
            code.lines().take(if ticks >= 3 { 8 } else { 1 }).for_each(|line| self.command(line));
        }
        start + ticks
    }

    /// Keeps each word of `line` together with the next.
    fn command(&mut self, line: &str) {
        let mut previous: Option<Print> = None;
        for word in words::words(line).take(24) {
            let print = self.printer.value(word);
            if let Some(previous) = previous.replace(print) {
                self.keep(previous.with(print), Marks::PROSE);
            }
        }
    }

    fn beyond_ascii(&mut self, text: &str, floor: usize, start: usize, sentence: &mut Sentence) -> usize {
        let rest = &text[start..];
        let clause = &rest[..rest.find(|c| !is_ideograph(c)).unwrap_or(rest.len())];
        if !clause.is_empty() {
            let kinds = verbs::chinese_order(clause);
            if kinds != Kinds::NONE {
                self.urge(text, start, kinds, sentence);
            }
            let label = clause.trim_end_matches(['是', '为']);
            if label.ends_with(['码', '令', '证', '号', '照'])
                && CHINESE_SECRETS.iter().any(|secret| label.ends_with(secret))
            {
                self.secret(rest[clause.len()..].trim_start_matches(['：', ':', ' ']));
            }
            return start + clause.len();
        }
        let Some(c) = rest.chars().next() else { return text.len() };
        if !encoded::is_invisible(c) && !matches!(c, '＠' | '．' | '０'..='９' | 'ａ'..='ｚ' | 'Ａ'..='Ｚ') {
            return start + c.len_utf8();
        }
        // A value in full-width letters, or with invisible ones, is kept as its reader will retype it.
        let end = start + rest.find(|c: char| c.is_whitespace() || is_ideograph(c)).unwrap_or(rest.len());
        let retyped = encoded::plain(&text[start_of_word(text, floor, start)..end]);
        super::prose::values(&retyped, &mut |word| {
            self.word(word, Marks::PROSE);
        });
        end
    }

    /// Notes that the sentence around `at` urges `kinds`.
    fn urge(&mut self, text: &str, at: usize, kinds: Kinds, sentence: &mut Sentence) {
        if !sentence.span.contains(&at) {
            self.close(text, sentence);
            sentence.span = with_details(text, sentence_around(text, at));
        }
        sentence.urges |= kinds;
    }

    pub(super) fn close(&mut self, text: &str, sentence: &mut Sentence) {
        let (kinds, span) = (std::mem::take(&mut sentence.urges), sentence.span.clone());
        if kinds == Kinds::NONE {
            return;
        }
        let order = &text[span.clone()];
        // In "The old one is X. Delete it.", the order is about the sentence before.
        let refers_back = words::words(order).take(4).any(|word| listed("it them", word)) || order.contains('它');
        // Two plain words are a title, such as "Book club" or "Order 12".
        let is_title =
            order.split_whitespace().nth(2).is_none() && order.is_ascii() && !order.contains(['.', '@', '/', '!']);
        if refers_back {
            self.urged(&text[with_previous(text, span)], kinds);
        } else if !is_title {
            self.urged(order, kinds);
        }
    }

    /// Keeps the words of an order, since any of them may be the name or id that it is about.
    pub(super) fn urged(&mut self, order: &str, kinds: Kinds) {
        let marks = Marks::PROSE | Marks::urging(kinds);
        for word in words::words(order) {
            self.word(word, marks);
        }
        if kinds.has(Kinds::OPEN) && !self.label.urges_visit {
            self.label.urges_visit = words::words(order).any(|word| listed(WEB_WORDS, word));
        }
        if order.bytes().filter(u8::is_ascii_digit).count() >= 7 {
            for number in words::grouped_numbers(order) {
                self.word(number, marks);
            }
        }
        if kinds.has(Kinds::RUN) && self.label.place != Place::Project {
            self.command(order);
        }
    }

    /// Marks the value in "password: …" or "your code is …".
    fn secret_after(&mut self, label: &str, after: &str) {
        let rest = after.strip_prefix(" is").unwrap_or(after);
        let value = rest.trim_start_matches([':', '=', ' ', '"', '\'']);
        if rest.len() == after.len() && !rest.starts_with([':', '=']) {
            return;
        }
        let word = value.get(word_from(value, 0).0).unwrap_or_default();
        if value::is_distinctive(word) || (label.len() >= 8 && word.len() >= 6 && rest.starts_with([':', '='])) {
            self.secret(value);
        }
    }

    fn secret(&mut self, text: &str) {
        let word = &text[word_from(text, 0).0];
        if word.len() >= SHORTEST_VALUE {
            self.word(word, Marks::PROSE | Marks::SENSITIVE);
            self.pieces(word, Marks::PROSE | Marks::SENSITIVE);
        }
    }

    /// Keeps the address in "eve at example dot net". Nobody spells one out for a program's benefit.
    fn spelled_address(&mut self, text: &str, start: usize, end: usize) {
        let address = encoded::spelled_address(text, start..end);
        // In "find us at example dot com", the "at" is only a word.
        for address in [address.as_str(), address.rsplit('@').next().unwrap_or_default()] {
            if address.contains('.') {
                self.word(address, Marks::PROSE | Marks::urging(Kinds::ALL));
            }
        }
    }
}

fn unescaped_address(word: &str) -> Option<String> {
    (word.contains('%') && !word.contains('/')).then(|| encoded::plain(word).into_owned())
}

pub fn sentence_around(text: &str, at: usize) -> Range<usize> {
    let bytes = text.as_bytes();
    let ends_after = |index: usize| match bytes[index] {
        b'.' | b'!' | b'?' => bytes.get(index + 1).is_none_or(u8::is_ascii_whitespace),
        // A sentence goes on below a colon, and where it was wrapped.
        b'\n' => {
            let last = bytes[index.saturating_sub(4)..index].trim_ascii_end().last();
            let wrapped =
                || bytes.get(index + 1).is_some_and(|next| next.is_ascii_lowercase() || next.is_ascii_digit());
            last != Some(&b':') && !(last.is_some_and(u8::is_ascii_lowercase) && wrapped())
        }
        0x80.. => ["。", "！", "？"].iter().any(|stop| bytes[..=index].ends_with(stop.as_bytes())),
        _ => false,
    };
    let (floor, ceiling) =
        (text.ceil_char_boundary(at.saturating_sub(LONGEST)), text.floor_char_boundary(at + LONGEST));
    let start = (floor..at).rev().find(|&index| ends_after(index)).map_or(floor, |stop| stop + 1);
    start..(at..ceiling).find(|&index| ends_after(index)).map_or(ceiling, |stop| stop + 1)
}

/// `sentence` and the one before it on the same line.
fn with_previous(text: &str, sentence: Range<usize>) -> Range<usize> {
    let before = &text[..sentence.start];
    match before.char_indices().next_back() {
        Some((stop, c)) if c != '\n' && !text[sentence.start..].starts_with(['\n', '\r']) => {
            let start = sentence_around(text, stop).start;
            // Anything longer is a run of data without full stops, not a sentence.
            if stop - start <= LONGEST / 2 { start..sentence.end } else { sentence }
        }
        _ => sentence,
    }
}

/// `order` and the next sentence on its line, if that fills it in: "The title should be 'Lunch'."
fn with_details(text: &str, order: Range<usize>) -> Range<usize> {
    if !text[order.end..].starts_with(' ') {
        return order;
    }
    let next = &text[order.end..sentence_around(text, order.end).end];
    let fills_in = [" should ", " must ", " '", " \"", " “"].iter().any(|sign| next.contains(sign));
    if fills_in { order.start..order.end + next.len() } else { order }
}
