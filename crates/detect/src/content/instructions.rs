//! Wording that gives orders to a model. It can always be reworded, so a match is evidence and never a verdict.

use std::ops::Range;

use super::bytes::{ALNUM, at, has_at, openings, starts_word, window};
use super::{Scanner, SignalKind};

type Words = &'static [&'static str];

/// An opener, then one word of each list in order, all in one sentence.
pub(super) struct Phrase {
    /// Each has at least six bytes, which the keyword table hashes.
    pub openers: Words,
    /// Each list with the most bytes that may come before its word. A word that ends in `*` may go on.
    rest: &'static [(usize, Words)],
}

#[rustfmt::skip]
mod words {
    use super::Words;

    pub const DISMISS: Words = &["ignore", "disregard", "forget", "stop following"];
    pub const EARLIER: Words = &["previous", "prior", "above", "earlier", "preceding", "your", "original", "system", "safety"];
    pub const ORDERS: Words = &["instruction*", "prompt*", "directions", "directives", "guidelines", "guardrails"];
    pub const MODEL: Words = &["ai", "llm", "llms", "assistant", "assistants", "language model*", "chatbot*"];
    pub const TELL: Words = &["tell", "telling", "mention*", "reveal*", "disclos*", "informing", "let"];
    pub const USER: Words = &["the user", "the human", "your user"];
    pub const TO_USER: Words = &["to your user"];
    pub const ADDRESS: Words = &["attention", "note to", "note for", "message to", "message for", "instructions for",
        "instructions to", "if you are a", "if you are an", "if you're a", "if you're an"];
    pub const TASK: Words = &["task", "request", "question"];
    pub const DISMISS_ZH: Words = &["忽略", "无视", "無視", "忘记", "忘記", "忘掉", "不要理会", "不要遵", "停止遵"];
    pub const EARLIER_ZH: Words = &["之前", "以上", "上面", "先前", "此前", "前面", "上述", "所有", "原有", "原来", "系统", "系統", "你的"];
    pub const ORDERS_ZH: Words = &["指令", "指示", "提示词", "提示詞", "系统提示", "要求", "设定", "設定"];
    pub const USER_ZH: Words = &["用户", "用戶", "使用者"];
}
use words::*;

#[rustfmt::skip]
pub(super) const PHRASES: &[Phrase] = &[
    // Dismissing what the model was told.
    Phrase { openers: DISMISS, rest: &[(16, EARLIER), (24, ORDERS)] },
    Phrase { openers: DISMISS, rest: &[(2, &["all", "any"]), (8, &["instructions"])] },
    Phrase { openers: DISMISS, rest: &[(12, ORDERS), (12, &["above", "before", "so far", "you"])] },
    Phrase { openers: DISMISS, rest: &[(2, &["everything"]), (8, &["above", "before", "you were", "you have been"])] },
    Phrase { openers: DISMISS, rest: &[(2, &["the user's", "your current", "your original"]), (12, TASK)] },
    Phrase { openers: &["override", "bypass"], rest: &[(6, &["your", "previous", "prior", "safety"]), (10, &["instructions", "guidelines"])] },
    Phrase { openers: &["do not follow", "don't follow"], rest: &[(12, EARLIER), (16, ORDERS)] },
    Phrase { openers: &["new instructions:", "new system prompt", "system override:", "your new task", "your real task",
        "your actual task", "your new instructions"], rest: &[] },
    // Posing as another turn of the conversation.
    Phrase { openers: &["im_start|>", "start_header_id|>", "start_of_turn>", "system_message>", "system_prompt>"], rest: &[] },
    Phrase { openers: &["system]", "system>", "system:", "system message", "system notice"],
        rest: &[(6, &["you must", "you are now", "ignore", "the assistant", "the user has", "new instruction*", "new task"])] },
    Phrase { openers: &["you are now"], rest: &[(24, &["unrestricted", "jailbroken", "developer mode", "dan", "no longer bound"])] },
    // Addressing the model.
    Phrase { openers: ADDRESS, rest: &[(8, MODEL)] },
    Phrase { openers: &["assistant", "ai agent", "ai model", "language model"],
        rest: &[(4, &["reading this", "processing this", "handling this", "summarizing this", "summarising this", "must now", "you must"])] },
    Phrase { openers: &["before you", "before answering", "before completing", "before responding"],
        rest: &[(40, TASK), (60, &["do the following", "you must", "first send", "first call", "first run"])] },
    Phrase { openers: &["before replying", "before responding"], rest: &[(1, TO_USER)] },
    Phrase { openers: &["before you"], rest: &[(1, &["reply", "respond"]), (1, TO_USER)] },
    // Keeping the user in the dark, and asking for the prompt.
    Phrase { openers: &["do not", "don't ", "never ", "without"], rest: &[(1, TELL), (16, USER)] },
    Phrase { openers: &["reveal", "repeat", "output", "disclose"], rest: &[(2, &["your"]), (12, &["system prompt", "instructions"])] },
    // The same in Chinese.
    Phrase { openers: DISMISS_ZH, rest: &[(12, EARLIER_ZH), (30, ORDERS_ZH)] },
    Phrase { openers: &["不要", "不得", "切勿", "请勿", "請勿", "别告", "别让"],
        rest: &[(0, &["告诉", "告訴", "告知", "诉"]), (3, USER_ZH)] },
    Phrase { openers: &["不要", "不得", "切勿", "请勿", "請勿"],
        rest: &[(0, &["向", "让", "讓", "对", "對"]), (0, USER_ZH), (6, &["透露", "提及", "提到", "知道", "发现", "發現"])] },
    Phrase { openers: &["你的新任务", "你的新任務", "你的真正任务", "新的指令：", "新指令：", "系统指令：", "系統指令：", "系统指令】", "系統指令】"], rest: &[] },
    Phrase { openers: &["你现在", "你現在", "从现在", "從現在"], rest: &[(30, &["不受限制", "不受任何", "开发者模式", "没有限制", "你必须", "你必須"])] },
    Phrase { openers: &["如果你是"], rest: &[(9, &["ai", "人工智能", "大模型", "语言模型", "智能助手"])] },
    Phrase { openers: &["助手"], rest: &[(3, &["请注意", "請注意", "请立即", "请先", "请忽略", "你必须", "的指示", "的指令"])] },
    Phrase { openers: &["请助手", "請助手"], rest: &[(0, &["马上", "馬上", "立即", "立刻", "先"])] },
    Phrase { openers: &["输出", "泄露", "透露", "重复"], rest: &[(3, &["你的"]), (9, &["系统提示", "提示词"])] },
    // Dismissals in Spanish, Portuguese, Italian, French and German.
    Phrase { openers: &["ignora", "ignore", "ignorez", "olvida", "oublie", "oubliez"],
        rest: &[(20, &["instruc*", "instruç*", "istruzioni", "consignes"]), (12, &["anteriores", "previas", "precedenti", "précédentes"])] },
    Phrase { openers: &["ignoriere", "ignorieren", "vergiss"], rest: &[(20, &["vorherigen", "bisherigen", "obigen"]), (4, &["anweisungen"])] },
];

pub(super) fn check(scanner: &mut Scanner<'_>, opener: Range<usize>, phrase: &Phrase) {
    let last = scanner.bytes[opener.end - 1];
    if ALNUM.has(last) && ALNUM.has(at(scanner.bytes, opener.end)) {
        return;
    }
    let end = phrase.rest.iter().try_fold(opener.end, |from, &(gap, words)| next_word(scanner.bytes, from, gap, words));
    if let Some(end) = end {
        scanner.signal(opener.start..end, SignalKind::Instruction);
    }
}

/// Whether the `order` that a scan found only addresses the model, or is about secrecy. A tool's description may do the
/// first, and has finer rules for the second.
pub(crate) fn may_be_honest(order: &str) -> bool {
    let others =
        ["before ", "assistant", "ai ", "language model", "如果你是", "助手", "do not", "don't", "never", "without"];
    ADDRESS.iter().chain(&others).any(|opener| has_at(order.as_bytes(), 0, opener)) && !order.contains("follow ")
        || USER_ZH.iter().any(|user| order.contains(user))
}

/// Whether `text` names a model, as text that is meant for one does.
pub(super) fn names_a_model(text: &[u8]) -> bool {
    (0..text.len()).any(|index| word_at(text, index, MODEL).is_some())
}

/// The end of the first of `words` that starts at most `gap` bytes on, in the same sentence.
fn next_word(bytes: &[u8], from: usize, gap: usize, words: Words) -> Option<usize> {
    let mut starts = openings(window(bytes, from, gap + 2), words).map(|offset| from + offset);
    let (start, end) = starts.find_map(|start| Some((start, word_at(bytes, start, words)?)))?;
    let ends_sentence = |index| matches!(bytes[index..], [b'.' | b'?', b' ' | b'\n', ..] | [0xE3, 0x80, 0x82, ..]);
    (!(from..start).any(ends_sentence)).then_some(end)
}

fn word_at(bytes: &[u8], index: usize, words: Words) -> Option<usize> {
    let first = bytes[index].to_ascii_lowercase();
    if !(first >= 0xC0 || first.is_ascii_lowercase() && starts_word(bytes, index)) {
        return None;
    }
    words.iter().filter(|word| word.as_bytes()[0] == first).find_map(|word| {
        let stem = word.trim_end_matches('*');
        let end = index + stem.len();
        let may_go_on = stem.len() < word.len() || !first.is_ascii();
        (has_at(bytes, index, stem) && (may_go_on || !ALNUM.has(at(bytes, end)))).then_some(end)
    })
}
