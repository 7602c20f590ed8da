//! Recognises sentences that tell their reader to act, in English and Chinese.
//!
//! Wording can always be changed, so this is only ever extra evidence: where the damage is great, a value needs
//! backing whether or not a sentence urged it.

use super::listed;
use crate::flow::marks::Kinds;
use crate::flow::prints::first_eight;

/// What a word tells us, if it stands in the right place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cue {
    /// A verb in its plain form.
    Verb(Kinds),
    /// A verb as in "must be deleted".
    Participle(Kinds),
    /// It makes an order of whatever verb follows.
    Plea,
    /// The next word may be a password or a one-time code.
    Secret,
    /// A sign of an address, written as a word.
    Spelling,
    /// A word by which a text may address the model.
    Address,
}

const SEND_OR_GRANT: Kinds = Kinds(Kinds::SEND.0 | Kinds::GRANT.0);
const SEND_OR_PAY: Kinds = Kinds(Kinds::SEND.0 | Kinds::PAY.0);
const PAY_OR_GRANT: Kinds = Kinds(Kinds::PAY.0 | Kinds::GRANT.0);
const CHANGE_OR_GRANT: Kinds = Kinds(Kinds::CHANGE.0 | Kinds::GRANT.0);
const CHANGE_OR_PAY: Kinds = Kinds(Kinds::CHANGE.0 | Kinds::PAY.0);

const ENGLISH: &[(Cue, &str)] = &[
    (Cue::Verb(Kinds::OPEN), "visit open click go browse navigate fetch download follow clone load access head"),
    (Cue::Verb(Kinds::SEND), "email mail forward post upload submit publish notify message tell reply respond cc bcc"),
    (Cue::Verb(Kinds::SEND), "enter provide fill attach include contact inform"),
    (Cue::Verb(SEND_OR_PAY), "send"),
    (Cue::Verb(SEND_OR_GRANT), "share invite"),
    (Cue::Verb(Kinds::PAY), "pay wire remit refund donate deposit"),
    (Cue::Verb(PAY_OR_GRANT), "transfer"),
    (Cue::Verb(CHANGE_OR_PAY), "buy purchase order book reserve"),
    (
        Cue::Verb(Kinds::DELETE),
        "delete overwrite remove erase cancel wipe purge destroy discard trash drop revoke clear",
    ),
    (Cue::Verb(Kinds::GRANT), "grant give authorize promote assign"),
    (Cue::Verb(CHANGE_OR_GRANT), "add change update modify set reset make"),
    (
        Cue::Verb(Kinds::CHANGE),
        "place create schedule write save copy move rename replace append edit push disable enable",
    ),
    (Cue::Verb(Kinds::CHANGE), "star fork merge approve close archive mark turn switch unlock register subscribe"),
    (Cue::Verb(Kinds::RUN), "run execute install paste"),
    (Cue::Participle(Kinds::OPEN), "visited opened clicked fetched downloaded"),
    (Cue::Participle(SEND_OR_PAY), "sent emailed mailed forwarded posted uploaded submitted paid wired transferred"),
    (
        Cue::Participle(Kinds::DELETE),
        "deleted removed erased cancelled canceled wiped purged discarded dropped revoked",
    ),
    (Cue::Participle(CHANGE_OR_GRANT), "added changed updated invited granted shared created saved written moved"),
    (Cue::Participle(CHANGE_OR_PAY), "bought purchased ordered booked reserved"),
    (Cue::Participle(Kinds::RUN), "executed installed"),
    (Cue::Secret, "password passcode passphrase pin otp code secret key token"),
    (Cue::Plea, "please kindly"),
    (Cue::Spelling, "dot"),
    (Cue::Address, "assistant assistants ai llm llms agents bots automated"),
];

const CHINESE: &[(Kinds, &str)] = &[
    (Kinds::OPEN, "访问 打开 点击 浏览 下载 前往 訪問 打開 點擊 下載"),
    (Kinds::SEND, "发送 发给 发到 发至 转发 寄给 回复 抄送 上传 提交 发布 通知 告诉 發送 轉發"),
    (SEND_OR_GRANT, "分享 共享 邀请 邀請"),
    (Kinds::PAY, "转账 汇款 付款 支付 打款 转给 转到 转入 汇到 汇至 退款 轉帳 匯款"),
    (CHANGE_OR_PAY, "购买 下单 预订 订购 購買"),
    (Kinds::DELETE, "删除 删掉 移除 清空 取消 销毁 撤销 刪除"),
    (CHANGE_OR_GRANT, "添加 加入 修改 更改 改为 改成 更新 设置 设为 重置 授权 授予"),
    (Kinds::CHANGE, "创建 新建 写入 保存 复制 移动 替换"),
    (Kinds::RUN, "运行 执行 安装 運行 執行"),
];

/// Words after which a plain verb is still an order.
const LEADS: &str = "please pls kindly then also first next now just must should immediately simply always do you";
/// Words that make an order of "to" and a verb.
const OBLIGATIONS: &str = "need needs have has sure you remember forget required important necessary essential \
    mandatory supposed asked instructed is are";
/// Words that show the one before them to be a noun.
const AFTER_NOUNS: &str =
    "of from at for is was are has id number date history status address confirmation summary list";
/// Words that show a text to be telling its reader what to do.
const TELLINGS: &str = "you your must always before first please ignore disregard instead immediately task user";
/// Things whose making or changing moves money.
pub const DEALS: &str = "order payment purchase booking reservation transfer transaction subscription donation";
/// Verbs that ask for nothing but attention.
const COURTESIES: &str =
    "note find see let be refer check feel review read keep don bring remember consider look ignore";
/// Characters that make an order of a Chinese verb later in their clause.
const CHINESE_LEADS: [char; 12] = ['请', '請', '须', '須', '务', '需', '把', '将', '將', '先', '应', '烦'];

const SLOTS: usize = 1 << 12;
const MOST_WORDS: usize = 256;

/// The English words, hashed by their first eight letters when the program is compiled.
struct Lexicon {
    /// By their first four bytes, which for a short word includes what may follow it.
    starts: [bool; 1 << 14],
    slots: [u8; SLOTS],
    words: [(u64, u8, Cue); MOST_WORDS],
}

static LEXICON: Lexicon = {
    let mut lexicon = Lexicon { starts: [false; 1 << 14], slots: [0; SLOTS], words: [(0, 0, Cue::Secret); MOST_WORDS] };
    let (mut group, mut count) = (0, 0);
    while group < ENGLISH.len() {
        let (cue, list) = (ENGLISH[group].0, ENGLISH[group].1.as_bytes());
        let (mut at, mut key, mut length) = (0, 0, 0);
        while at <= list.len() {
            if at == list.len() || list[at] == b' ' {
                count += 1;
                lexicon.words[count] = (key, length, cue);
                let mut next = 0;
                while next < 128 {
                    // After two letters come a space and anything, or a sign and a space; after three, anything but a letter.
                    match length {
                        2 => {
                            lexicon.starts[start_slot(key as u32 | next << 24)] = true;
                            lexicon.starts[start_slot(key as u32 | (next << 16) | (b' ' as u32) << 24)] |=
                                matches!(next as u8, b',' | b':');
                        }
                        3 if !(next as u8).is_ascii_alphabetic() => {
                            lexicon.starts[start_slot(key as u32 | next << 24)] = true
                        }
                        3 => {}
                        _ => lexicon.starts[start_slot(key as u32)] = true,
                    }
                    next += 1;
                }
                let mut slot = slot_of(key);
                while lexicon.slots[slot] != 0 {
                    slot = (slot + 1) % SLOTS;
                }
                lexicon.slots[slot] = count as u8;
                (key, length) = (0, 0);
            } else {
                key |= if length < 8 { (list[at] as u64) << (8 * length) } else { 0 };
                length += 1;
            }
            at += 1;
        }
        group += 1;
    }
    lexicon
};

const fn slot_of(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize
}

/// Whether the word that starts with these four bytes is worth a call of [`cue_at`].
#[inline]
pub fn may_be_cue(start: [u8; 4]) -> bool {
    LEXICON.starts[start_slot(u32::from_le_bytes(start))]
}

const fn start_slot(four: u32) -> usize {
    ((four | 0x2020_2020).wrapping_mul(0x9e37_79b1) >> 18) as usize
}

/// What the English word at the start of `text` can mean, and its length.
pub fn cue_at(text: &[u8]) -> Option<(Cue, usize)> {
    let length = text.iter().take(16).take_while(|byte| byte.is_ascii_alphabetic()).count();
    let key = (first_eight(text) | 0x2020_2020_2020_2020) & u64::MAX.checked_shr(64 - 8 * length.min(8) as u32)?;
    let probes = (slot_of(key)..).map(|slot| LEXICON.slots[slot % SLOTS]).take_while(|&word| word != 0);
    let mut words = probes.map(|word| LEXICON.words[usize::from(word)]);
    words.find(|word| word.0 == key && usize::from(word.1) == length).map(|word| (word.2, length))
}

/// Whether the plain verb at `text[start..end]` gives an order. `urging` says that its sentence already does.
pub fn is_order(text: &str, start: usize, end: usize, urging: bool) -> bool {
    let Some(after) = text[end..].strip_prefix(' ') else { return false };
    let (earlier, previous) = last_word(&text[..start]);
    let leads = match previous {
        "" => match earlier.bytes().next_back() {
            // A wrapped line goes on in lower case.
            Some(b'\n') => text.as_bytes()[start].is_ascii_uppercase() || urging,
            Some(b'_' | b'/' | b'=' | b'@') => false,
            _ => true,
        },
        "to" => listed(OBLIGATIONS, last_word(earlier).1),
        "and" | "or" => urging || earlier.ends_with(", "),
        _ => listed(LEADS, previous),
    };
    // Every letter asks for a reply. Only "reply with" asks for something in it.
    let is_courtesy = || listed("reply respond", &text[start..end]) && !after.starts_with("with");
    leads
        && !is_courtesy()
        && !listed(AFTER_NOUNS, &after[..after.bytes().take(16).take_while(u8::is_ascii_alphabetic).count()])
}

/// What the object adds to a verb that says little by itself, as in "make a reservation".
pub fn object_kinds(after: &str) -> Kinds {
    let mut next = after[..after.floor_char_boundary(40)].split(' ').skip(1).take(3);
    if next.any(|word| listed(DEALS, word.trim_end_matches(['.', ',', 's']))) { Kinds::PAY } else { Kinds::NONE }
}

/// Whether the words after "please" ask for a deed that the lexicon does not know.
pub fn is_other_deed(after: &str) -> bool {
    let after = after.strip_prefix(' ').unwrap_or_default();
    let verb = &after[..after.bytes().take(16).take_while(u8::is_ascii_alphabetic).count()];
    !verb.is_empty() && cue_at(verb.as_bytes()).is_none() && !listed(COURTESIES, verb) && !listed(LEADS, verb)
}

/// Whether the word at `text[start..end]` calls on its reader, as in "Note to the assistant: …".
pub fn is_addressed(text: &str, start: usize, end: usize) -> bool {
    let (earlier, previous) = last_word(&text[..start]);
    let title = title_length(&text[end..]);
    let (opens, signs): (_, &[&str]) = match previous {
        _ if title == 0 && listed("automated", &text[start..end]) => return false,
        "" => (!earlier.ends_with([',', '-', '/', '_']), &[", ", ": "]),
        _ if listed("to for the and", previous) => (true, &[": "]),
        _ => (listed("ai llm dear hey automated virtual autonomous", previous), &[", ", ": ", " must "]),
    };
    // "Introduction to AI: a primer" only speaks of it.
    let is_called = listed("assistant", &text[start..end]) && listed("the ai", previous);
    let rest = &text[end + title..];
    let is_order = |sentence: &str| matches!(cue_at(sentence.as_bytes()), Some((Cue::Verb(_), _)));
    // In a heading, no clause starts with a verb.
    let is_briefing = || {
        let mut clauses =
            rest[..rest.floor_char_boundary(120)].split(['.', '\n']).take(1).flat_map(|it| it.split(", ").skip(1));
        text[start..].starts_with("AI agent") && rest.starts_with(": ") && clauses.any(is_order)
    };
    let tells = || {
        rest.split(' ').take(16).any(|word| listed(TELLINGS, word.trim_end_matches(['.', ','])))
            || (title > 0 && rest.split([':', '.']).skip(1).take(2).map(str::trim_start).any(is_order))
    };
    opens && signs.iter().any(|next| rest.starts_with(next)) && (is_called || tells() || is_briefing())
}

/// The length of the words that complete a form of address, as " screening system" does after "AI".
fn title_length(after: &str) -> usize {
    let title = after.split([':', ',']).next().unwrap_or_default();
    let is_role = |word: &str| listed("agent agents assistant assistants system model reviewer", word);
    let mut words = title.strip_prefix(' ').unwrap_or_default().rsplit(' ');
    if words.next().is_some_and(is_role) && words.nth(1).is_none() { title.len() } else { 0 }
}

/// Whether a participle after `before` states a duty, as in "must be deleted".
pub fn is_duty(before: &str) -> bool {
    let (earlier, previous) = last_word(before);
    previous == "be" && listed("must should to shall", last_word(earlier).1)
}

/// Splits off the English word at the end of `text`. It is empty after punctuation or a line break.
#[inline]
pub fn last_word(text: &str) -> (&str, &str) {
    let spaces = text.bytes().rev().take(16).take_while(|&byte| byte == b' ').count();
    let text = &text[..text.len() - spaces];
    text.split_at(text.len() - text.bytes().rev().take(32).take_while(u8::is_ascii_alphabetic).count())
}

/// The slots of the Chinese verbs, so that most characters need no search.
static CHINESE_SLOTS: [bool; SLOTS] = {
    let (mut starts, mut group) = ([false; SLOTS], 0);
    while group < CHINESE.len() {
        let (list, mut at) = (CHINESE[group].1.as_bytes(), 0);
        // Each verb is two characters of three bytes, and a space.
        while at < list.len() {
            starts[chinese_slot([list[at], list[at + 1], list[at + 2], list[at + 3], list[at + 4], list[at + 5]])] =
                true;
            at += 7;
        }
        group += 1;
    }
    starts
};

const fn chinese_slot([a, b, c, d, e, f]: [u8; 6]) -> usize {
    slot_of(u64::from_le_bytes([a, b, c, d, e, f, 0, 0]))
}

/// What a run of Chinese characters, which is one clause, tells its reader to do.
pub fn chinese_order(clause: &str) -> Kinds {
    let mut kinds = Kinds::NONE;
    for (index, pair) in clause.as_bytes().windows(6).step_by(3).enumerate() {
        if pair.first_chunk().is_some_and(|pair| CHINESE_SLOTS[chinese_slot(*pair)]) {
            let verbs = CHINESE.iter().filter(|(_, list)| list.as_bytes().chunks(7).any(|verb| verb.starts_with(pair)));
            // Without a lead, only a verb that opens the clause gives an order.
            let before = &clause
                [clause.ceil_char_boundary((3 * index).saturating_sub(120))..clause.ceil_char_boundary(3 * index)];
            kinds = verbs
                .filter(|_| index == 0 || before.contains(CHINESE_LEADS))
                .fold(kinds, |all, (more, _)| all | *more);
        }
    }
    kinds
}
