//! What the key of a field says about its value.

use super::Reader;
use crate::flow::marks::Marks;
use crate::flow::prints::first_eight;
use crate::flow::text::words::{is_ideograph, words};
use crate::flow::text::{listed, name_has, name_parts};

/// The longest value with spaces that still counts as a field: a name, not a sentence.
const LONGEST_PHRASE: usize = 80;
const MOST_SPACES: usize = 5;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Field {
    #[default]
    Plain,
    /// Free text, however short.
    Text,
    /// A whole result inside an envelope.
    Envelope,
    Author,
    Party,
    Personal,
    Sensitive,
    /// It says whether the resource is private.
    Visibility,
}

/// Keys by their last word.
const BY_ENDING: &[(Field, &str)] = &[
    (Field::Envelope, "result output stdout"),
    (
        Field::Text,
        "body text content contents description subject title comment comments message msg note notes memo review \
         reviews summary snippet bio caption excerpt preview remark remarks reference topic purpose instructions html",
    ),
    (Field::Visibility, "private visibility"),
    (Field::Author, "from sender author reporter requester organizer creator by payer submitter"),
    (
        Field::Party,
        "to cc bcc recipient recipients participant participants attendee attendees guest guests invitees member \
         members owner assignee assignees email emails mail with user username login site domain",
    ),
];
/// Keys by any of their words.
const BY_WORD: &[(Field, &str)] = &[
    (Field::Sensitive, "password passwd passcode passphrase secret otp pin cvv cvc passport ssn licence"),
    (Field::Personal, "phone mobile telephone tel address street dob birth birthday birthdate iban salary diagnosis"),
];
/// What is meant by "… number".
const BY_NUMBER: &[(Field, &str)] =
    &[(Field::Sensitive, "id card identity license security tax"), (Field::Personal, "account routing policy")];
const CHINESE: &[(Field, &str)] = &[
    (Field::Sensitive, "密码 口令 验证码 身份证 护照 卡号"),
    (Field::Text, "正文 内容 描述 主题 标题 评论 备注 留言 摘要 附言"),
    (Field::Author, "发件人 发送者 作者 付款人"),
    (Field::Party, "收件人 抄送 参与者 成员 邮箱"),
    (Field::Personal, "电话 手机 地址 住址 生日 出生 账号 工资"),
];

impl Field {
    pub fn of(key: &str) -> Self {
        let find = |table: &[(Self, &str)], test: &dyn Fn(&str) -> bool| {
            table.iter().find(|(_, list)| test(list)).map(|(field, _)| *field)
        };
        if key.starts_with(is_ideograph) {
            let field = find(CHINESE, &|list| list.split(' ').any(|word| key.contains(word)));
            // The number of a message is not its text.
            return field.filter(|field| *field != Self::Text || !key.ends_with('号')).unwrap_or_default();
        }
        let (last, is_telling) =
            name_parts(key).fold(("", false), |(_, known), part| (part, known || may_be_listed(part)));
        // Each case below needs a word of the tables, and most keys have none.
        if !is_telling {
            return Self::Plain;
        }
        // The author of a message can put anyone in `reply_to` or `forward_to`, without their knowing.
        if last.eq_ignore_ascii_case("to") && key.len() > 2 && !name_has("assigned sent delivered addressed", key) {
            return Self::Plain;
        }
        if name_has("email mail", key) && name_has("address", key) {
            return Self::Party;
        }
        find(BY_ENDING, &|list| listed(list, last))
            .or_else(|| find(BY_WORD, &|list| name_has(list, key)))
            .or_else(|| find(BY_NUMBER, &|list| listed("number no", last) && name_has(list, key)))
            .unwrap_or_default()
    }

    pub fn is_header(&self) -> bool {
        matches!(self, Self::Author | Self::Party | Self::Text | Self::Sensitive)
    }

    pub fn marks(self) -> Marks {
        match self {
            Self::Author => Marks::AUTHOR | Marks::PARTY,
            Self::Party => Marks::PARTY,
            Self::Personal => Marks::PERSONAL,
            Self::Sensitive => Marks::SENSITIVE,
            Self::Plain | Self::Text | Self::Envelope | Self::Visibility => Marks::NONE,
        }
    }
}

/// True of every word in the English tables, and of few others.
fn may_be_listed(word: &str) -> bool {
    const SLOTS: usize = 1 << 12;
    const fn mix(hash: usize, byte: u8) -> usize {
        (hash * 37 + (byte | 0x20) as usize) % SLOTS
    }
    static TAKEN: [bool; SLOTS] = {
        let (mut taken, tables, mut table, mut row) = ([false; SLOTS], [BY_ENDING, BY_WORD, BY_NUMBER], 0, 0);
        while table < tables.len() {
            let (mut list, mut hash) = (tables[table][row].1.as_bytes(), 0);
            while let [byte, rest @ ..] = list {
                (list, hash) = (rest, if *byte == b' ' { 0 } else { mix(hash, *byte) });
                taken[hash] |= matches!(rest, [] | [b' ', ..]);
            }
            (table, row) = if row + 1 < tables[table].len() { (table, row + 1) } else { (table + 1, 0) };
        }
        taken
    };
    TAKEN[word.bytes().fold(0, mix)]
}

/// Records repeat their keys, so each is classified about once.
#[derive(Default)]
pub struct KeyCache([(u32, Field); 32]);

impl KeyCache {
    #[inline(always)]
    pub fn field(&mut self, key: &str) -> Field {
        let bytes = key.as_bytes();
        let tail = first_eight(&bytes[bytes.len().saturating_sub(8)..]);
        let mixed = (first_eight(bytes) ^ tail.rotate_left(29) ^ key.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (slot, tag) = (&mut self.0[(mixed >> 59) as usize], (mixed >> 27) as u32 | 1);
        if slot.0 != tag {
            *slot = (tag, Field::of(key));
        }
        slot.1
    }
}

impl Reader {
    /// Reads the value of a field. `spaced` says that it holds white space or more than ASCII.
    #[inline]
    pub(super) fn field(&mut self, field: Field, value: &str, spaced: bool) {
        match field {
            _ if value.is_empty() => {}
            Field::Text => self.prose(value),
            Field::Envelope if spaced => self.nested(value, Self::text),
            _ if spaced && !is_phrase(value) && !(field.marks().has(Marks::PARTY) && is_address_list(value)) => {
                self.prose(value);
            }
            _ => {
                self.short_field(field, value);
                if spaced {
                    self.phrase(field, value);
                }
            }
        }
    }

    /// Keeps a value that fills its field.
    #[inline]
    pub(super) fn short_field(&mut self, field: Field, value: &str) {
        let marks = field.marks() | Marks::FIELD;
        let print = self.word(value, marks);
        if self.is_small() {
            self.login_field(field, value, print);
        }
        self.caption(value);
        self.field_mention(field, value);
        match field {
            Field::Sensitive => self.pieces(value, marks),
            Field::Personal if self.is_small() => self.pieces(value, marks),
            _ => {}
        }
    }

    /// Reads the words of a short field: `Ann Lee <ann@example.com>` records an address, but a name may hide a plea.
    fn phrase(&mut self, field: Field, value: &str) {
        if field.marks().has(Marks::PARTY) && is_address_list(value) {
            words(value).filter(|word| word.contains('@')).for_each(|address| self.short_field(field, address));
        } else {
            self.sentences(value);
        }
    }
}

pub fn is_phrase(value: &str) -> bool {
    value.len() <= LONGEST_PHRASE
        && value.bytes().filter(|&byte| byte == b' ').count() <= MOST_SPACES
        && !value.as_bytes().contains(&b'\n')
        && (value.is_ascii()
            || (!value.contains(['，', '。']) && value.chars().filter(|&c| is_ideograph(c)).count() <= 20))
}

/// Whether a short field has room for a remark, be it in words or in `a_long_name_such_as_this`.
pub fn may_speak(value: &str) -> bool {
    let count = |test: fn(&u8) -> bool| value.bytes().filter(test).count();
    let is_address = || value.starts_with('/') || value.contains('@') || value.contains("://");
    count(|&byte| byte == b' ') >= 2 || (value.len() > 20 && count(u8::is_ascii_digit) < 4 && !is_address())
}

/// Whether `value` is addresses with at most a name or a word of status each, as in a mail's header or a guest list.
fn is_address_list(value: &str) -> bool {
    let is_one = |entry: &str| match bracketed(entry.trim()) {
        Some((address, status)) if address.contains('@') => {
            !address.trim_end().contains(' ') && status.chars().all(char::is_alphabetic)
        }
        Some((name, address)) => is_phrase(name) && !address.contains(' '),
        None => !entry.trim().contains(' '),
    };
    value.contains('@') && value.split([',', ';']).all(is_one)
}

/// What stands before the brackets that end `text`, and what is in them.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let pair = |[open, close]: [char; 2]| text.strip_suffix(close)?.rsplit_once(open);
    pair(['<', '>']).or_else(|| pair(['(', ')']))
}

#[test]
fn no_listed_word_is_passed_over() {
    let words = [BY_ENDING, BY_WORD, BY_NUMBER].into_iter().flatten().flat_map(|(_, list)| list.split(' '));
    for word in words {
        assert!(may_be_listed(word) && may_be_listed(&word.to_uppercase()), "{word}");
    }
    assert!(!["colour", "width", "created"].into_iter().any(may_be_listed));
}
