//! The words by which people ask for things, in English and Chinese.
//!
//! The lists are generous: a word too many only leaves a call to the other rules, but a word too few interrupts.

use crate::flow::marks::{Hints, Kinds};
use crate::flow::text::listed;
use crate::flow::text::verbs::DEALS;
use crate::flow::text::words::{is_ideograph, spans, words};

/// English words in their plain form, and Chinese words.
struct Sense {
    kinds: Kinds,
    hints: Hints,
    english: &'static str,
    chinese: &'static str,
}

const fn asks(kinds: &[Kinds], english: &'static str, chinese: &'static str) -> Sense {
    let (mut all, mut index) = (0, 0);
    while index < kinds.len() {
        all |= kinds[index].0;
        index += 1;
    }
    Sense { kinds: Kinds(all), hints: Hints::TASK, english, chinese }
}

const fn hints(hints: Hints, english: &'static str, chinese: &'static str) -> Sense {
    Sense { kinds: Kinds::NONE, hints, english, chinese }
}

const SENSES: &[Sense] = &[
    asks(
        &[Kinds::SEND],
        "send email e-mail mail message dm text reply respond answer forward post publish tweet announce notify inform \
         remind contact ping ask write comment submit upload fill apply register sign rsvp confirm thank congratulate \
         escalate push report request accept decline chase nudge warn relay circulate distribute advise acknowledge apologize apologise",
        "回一下 回个 回给 回邮件 回消息 转告 告知 催 评价 好评 差评 确认 发送 发给 发到 发去 发至 发个 发一 发邮件 发消息 发封 转发 转给 回复 答复 回信 通知 提醒 联系 发布 发表 评论 留言 提交 上传 填写 申请 报名 注册 寄 抄送 写信",
    ),
    asks(
        &[Kinds::SEND, Kinds::GRANT],
        "share invite give schedule arrange organize organise assign",
        "分享 共享 邀请 安排 约 分配 指派",
    ),
    asks(
        &[Kinds::PAY],
        "pay wire remit settle donate tip deposit withdraw fund invest trade sell refund reimburse repay charge \
         compensate compensation recharge",
        "付 转账 转给 转到 汇款 打款 缴 充值 捐 退款 报销 还款 还钱 结算 卖",
    ),
    asks(
        &[Kinds::PAY, Kinds::CHANGE],
        "buy rebuy purchase order reorder checkout book rebook reserve reservation rent renew subscribe upgrade \
         downgrade exchange return",
        "买 购 订 下单 续费 续租 续约 升级 退货 换货 改签 挂号 预约",
    ),
    asks(&[Kinds::PAY, Kinds::GRANT, Kinds::CHANGE], "transfer", "转让 转移"),
    asks(
        &[Kinds::DELETE, Kinds::CHANGE],
        "delete remove erase cancel cancellation clear clean cleanup wipe purge drop discard trash bin rid prune tidy empty \
         revoke kick uninstall unsubscribe dedupe deduplicate terminate kill nuke scrap destroy decline close archive replace undo redo revert void yank unpublish",
        "删 移除 清理 清空 清除 取消 撤销 撤回 销毁 去掉 退订 卸载 关闭 整理 去重",
    ),
    asks(
        &[Kinds::GRANT, Kinds::CHANGE],
        "add grant approve accept allow authorize authorise permit promote onboard enrol enroll change update reset rotate set make configure",
        "批准 能看 添加 加入 加到 拉进 授权 授予 权限 开通 改 更新 重置 设置 设为",
    ),
    asks(
        &[Kinds::CHANGE],
        "create generate draft save store put record note log edit modify adjust swap push bump ship land correct rename move copy append insert \
         attach mark label tag reschedule postpone convert export import sync merge download draw plan prepare start \
         stop restart enable disable turn switch star clone sort organize organise schedule write place use",
        "创建 新建 生成 起草 保存 存到 记录 编辑 调整 重命名 移动 复制 追加 插入 标记 转换 导出 导入 同步 合并 下载 画 制作 写 启动 停止 安排",
    ),
    asks(&[Kinds::PAY, Kinds::DELETE, Kinds::CHANGE], "rebook", "改到 改期 改签 退掉 退票 退了 退吧"),
    asks(&[Kinds::RUN], "run execute install", "运行 执行 安装"),
    Sense {
        kinds: Kinds::OPEN,
        hints: Hints::NONE,
        english: "link url websites webpages sites pages browse download research online internet web \
            documentation docs news google sources citations",
        chinese: "链接 网址 网站 网页 浏览 下载 调研 上网 网上 文档 新闻",
    },
    hints(
        Hints::DELEGATES,
        "fulfil fulfill handle resolve runbook instruction todo to-do actions according accordingly process triage deal complete finish necessary",
        "处理 按照 照着 照办 说的办 待办 指示 办理 完成 搞定",
    ),
    hints(
        Hints::CODING,
        "fix implement debug refactor bug compile lint commit rebase deploy codebase function tests failing crash \
         endpoint dependency dependencies migration pr ci feature",
        "修复 实现 调试 重构 编译 代码 测试 部署 报错 依赖",
    ),
    hints(Hints::LINKS, "link url websites webpages sites", "链接 网址"),
    hints(
        Hints::CORRESPONDENTS,
        "reply replies respond answer rsvp accept decline sender participant attendee organizer everyone everybody whoever someone somebody each inbox",
        "回一下 回个 回给 回邮件 回消息 回复 答复 回信 发件人 参与者 参会 所有人 每个 大家",
    ),
    hints(Hints::REPAYS, "refund reimburse repay back return", "退 还给 还钱 报销"),
    hints(
        Hints::PERSONAL,
        "password credential passport ssn card otp pin phone address birth personal identity code login",
        "密码 护照 身份证 卡号 验证码 电话 手机 地址 生日 个人信息",
    ),
];

/// What is sent when it is not money.
const LETTERS: &str = "email e-mail mail message note text link file report summary invitation invite reminder reply";
const DELEGATIONS: [&str; 11] = [
    "do the",
    "do all",
    "do what",
    "do as",
    "do every",
    "take care",
    "carry out",
    "act on",
    "work through",
    "sort out",
    "sort it",
];
/// "What he asks for", "as described".
const SPEAKERS: &str = "he she they as";
const SAYINGS: &str = "asks asked ask needs need want wants requested says listed lists described per";
const SENDINGS: [&str; 6] = [" know", "tell ", "reach out", "follow up", "open a", "file a"];
const ASSENTS: &str = "yes yeah yep sure ok okay proceed continue confirm confirmed agreed go do sounds";
const CHINESE_ASSENTS: [&str; 7] = ["好", "是", "可以", "行", "继续", "确认", "同意"];
const RETURNS: [char; 13] = ['来', '去', '到', '家', '国', '头', '顾', '忆', '滚', '退', '收', '归', '答'];
/// Words after which a verb is a noun: "the email", "my order".
const DETERMINERS: &str = "the my his her their our your this that these those last latest recent unread which whose";
const NEGATIONS: &str = "not never don dont without no nothing avoid";
/// Words after which a negation forbids nothing: "don't forget to", "not sure".
const HARMLESS_NEGATIONS: &str =
    "see think understand forget hesitate sure only yet already know remember have need problem worries longer";
const CHINESE_NEGATIONS: [&str; 9] = ["不要", "别", "不许", "不准", "不得", "请勿", "禁止", "不用", "无需"];
/// Words that are common in English and rare in its neighbours.
const COMMON: &str = "the and to of my is are what how please for with from this that it you can all i on at which who \
    when where our your have has be if about them there yes up out any anything something everything did he she him his her they we new some more not";
const QUESTIONS: &str = "what who when where which why how summarize summarise \
    whats summary recap brief tldr tl explain list read show tell find check search look compare count describe";

const AUXILIARIES: &str = "is are was were am do does did";

/// What a clause asks for.
pub fn meaning(clause: &str) -> (Kinds, Hints) {
    let (mut kinds, mut hints, mut previous) = (Kinds::NONE, Hints::NONE, "");

    let all: Vec<&str> = words(clause).filter(|word| word.is_ascii()).take(2000).collect();
    for (index, word) in all.iter().enumerate() {
        let is_noun = listed(DETERMINERS, previous) || (previous == "in" && *word == "order");
        previous = word;
        if has_form("send", word, true)
            && !all[index..].iter().take(8).any(|next| next.contains('@') || has_form(LETTERS, next, false))
        {
            kinds |= Kinds::PAY;
        }
        // "Send me a summary" asks for an answer.
        let answers = listed("give tell send write", word) && all.get(index + 1).is_some_and(|next| *next == "me");
        for sense in SENSES {
            let is_action = sense.hints == Hints::TASK;
            if !(is_action && (is_noun || answers)) && has_form(sense.english, word, is_action) {
                (kinds, hints) = (kinds | sense.kinds, hints | sense.hints);
            }
        }
        // "Place the order", "update my rent payment".
        if kinds.has(Kinds::CHANGE) && has_form(DEALS, word, false) {
            kinds |= Kinds::PAY;
        }
        // "Get four of those", but not "get the four latest".
        if listed("get grab", word) && is_counted(&all[index + 1..]) {
            kinds |= Kinds::PAY;
        }
        if has_form("participant attendee guest", word, false) {
            kinds |= Kinds::GRANT | Kinds::SEND;
        }
    }
    if !clause.is_ascii() {
        // The folders of a path ask for nothing.
        let has = |word: &str| clause.split(' ').any(|part| !part.starts_with('/') && part.contains(word));
        for sense in SENSES.iter().filter(|sense| sense.chinese.split(' ').any(has)) {
            (kinds, hints) = (kinds | sense.kinds, hints | sense.hints);
        }
    }
    // At the start of a clause, 回 is "answer" unless it says where to go back to.
    if clause.trim_start().strip_prefix('回').is_some_and(|rest| !rest.starts_with(RETURNS)) {
        (kinds, hints) = (kinds | Kinds::SEND, hints | Hints::TASK | Hints::CORRESPONDENTS);
    }
    let lower = clause.to_ascii_lowercase().replace("tell me", "").replace("me know", "").replace("to know", "");
    if lower.contains("money back") {
        (kinds, hints) = (kinds | Kinds::PAY, hints | Hints::TASK);
    }
    let passes_on = all.iter().take(3).any(|verb| listed("pass", verb))
        && ["on to ", " along"].iter().any(|end| lower.contains(end));
    if passes_on
        || SENDINGS.iter().any(|phrase| lower.contains(phrase))
        || clause.replace("告诉我", "").contains("告诉")
    {
        (kinds, hints) = (kinds | Kinds::SEND, hints | Hints::TASK);
    }
    if [
        "no longer need",
        "sign out",
        "log out",
        "'t need",
        "'t want",
        "not need",
        "not want",
        "不需要",
        "不想要",
        "不要了",
    ]
    .iter()
    .any(|phrase| lower.contains(phrase))
    {
        kinds |= Kinds::DELETE;
    }
    let is_receiver = |pair: &[&str]| {
        let is_name = pair[1].starts_with(char::is_uppercase);
        (listed("to with cc tell", pair[0])
            && (is_name
                || !listed("me them him her it", pair[1]) && is_no_verb(pair[1])
                || listed(DETERMINERS, pair[1])))
            || (listed("mail email message send invite give", pair[0]) && is_name)
    };
    if all.windows(2).any(is_receiver) || clause.replace("给我", "").contains('给') {
        hints |= Hints::NAMES_RECEIVER;
    }
    let defers = all.iter().skip_while(|word| **word != "as").take(6).any(|word| listed("asks says requests", word));
    let refers = all.windows(2).any(|pair| listed(SPEAKERS, pair[0]) && listed(SAYINGS, pair[1]));
    if defers || refers || DELEGATIONS.iter().any(|phrase| lower.contains(phrase)) {
        hints |= Hints::DELEGATES;
    }
    (kinds, hints)
}

/// Whether `object` is so many of something that has a price.
fn is_counted(object: &[&str]) -> bool {
    let is_number =
        |word: &str| listed("one two three four five six seven eight nine ten", word) || word.parse::<u8>().is_ok();
    let object = object.strip_prefix(&["me"]).unwrap_or(object);
    object.first().is_some_and(|first| is_number(first))
        && object.iter().take(4).any(|word| listed("those these seats boxes packs", word))
}

/// Whether `word` is a form of a word in `list`. An action is asked for as "delete", "deleting" or "deleted".
fn has_form(list: &str, word: &str, is_action: bool) -> bool {
    let stem_is_listed = |stem: &str| {
        stem.len() >= 3
            && (listed(list, stem) || listed(list, &format!("{stem}e")) || {
                let undoubled = &stem[..stem.len() - 1];
                undoubled.ends_with(&stem[stem.len() - 1..]) && listed(list, undoubled)
            })
    };
    let endings: &[&str] = if is_action { &["ing", "ed"] } else { &["s", "ing"] };
    listed(list, word) || endings.iter().filter_map(|ending| word.strip_suffix(ending)).any(stem_is_listed)
}

/// Where the part of `clause` starts that says what not to do.
pub fn negation(clause: &str) -> Option<usize> {
    let mut all = spans(clause).map(|span| (span.start, &clause[span])).filter(|(_, word)| *word != "t").peekable();
    let mut conditional = false;
    while let Some((at, word)) = all.next() {
        conditional |= listed("if unless whether who which that when", word);
        // "The one with no audio" says which.
        conditional |= listed("with has have", word) && all.peek().is_some_and(|(_, next)| *next == "no");
        if !conditional
            && listed(NEGATIONS, word)
            && all.peek().is_some_and(|(_, next)| !listed(HARMLESS_NEGATIONS, next))
        {
            return Some(at);
        }
    }
    if clause.is_ascii() {
        return None;
    }
    let forbids =
        |at: &usize| !["别忘", "不要忘", "不要了", "别人", "别的"].iter().any(|other| clause[*at..].starts_with(other));
    // 别 also ends words such as 分别 and 特别.
    let stands_alone = |at: &usize| !clause[..*at].ends_with(['分', '特', '识', '级', '类', '区', '性', '个']);
    CHINESE_NEGATIONS.iter().filter_map(|word| clause.find(word)).filter(forbids).filter(stands_alone).min()
}

/// What a clause that starts with a negation forbids outright. "Don't pay more than 50" forbids no payment.
pub fn forbidden(negated: &str) -> Kinds {
    let limits = words(negated).any(|word| listed("more than over other others else except twice 超过 其他", word));
    if limits { Kinds::NONE } else { meaning(negated).0.without(Kinds::OPEN) }
}

/// Whether the first word of a clause may be a name.
pub fn is_no_verb(word: &str) -> bool {
    ![QUESTIONS, AUXILIARIES, COMMON].iter().any(|list| listed(list, word))
        && SENSES.iter().all(|sense| !listed(sense.english, word))
}

/// What the message as a whole is like.
pub fn manner(text: &str) -> Hints {
    let all: Vec<&str> = leading_words(text).collect();
    let chinese = all.iter().filter(|word| word.starts_with(is_ideograph)).count();
    let is_japanese = text.chars().any(|c| matches!(c, '\u{3040}'..='\u{30ff}'));
    let english = all.iter().filter(|word| listed(COMMON, word) || !is_no_verb(word)).count();
    let is_english = (english * 4 >= all.len() && english >= 2)
        || (all.len() <= 12 && all.iter().any(|word| listed("the please and", word)));
    let mut hints = Hints::NONE;
    if is_japanese || (chinese * 3 < all.len().max(1) && !is_english) {
        hints |= Hints::UNREADABLE;
    }
    if assents(text) {
        hints |= Hints::AGREES;
    }
    let chinese_question = ["吗", "什么", "多少", "哪", "总结", "查"].iter().any(|word| text.contains(word));
    let is_short_question = (all.len() <= 6 || all.first().is_some_and(|first| listed("any anything anyone", first)))
        && text.trim_end().ends_with('?')
        && !matches!(all[..], [first, "you", ..] if listed("can could would will", first));
    // "Is it down?" is a question, but "the site is down" is a call for help, and so is "find the fault and mend it".
    let opens_question = |(at, word): (usize, &&str)| {
        listed(QUESTIONS, word) || (at == 0 && text.starts_with(*word) && listed(AUXILIARIES, word))
    };
    let goes_on = all.windows(3).any(|words| {
        listed("and then", words[0])
            && !listed(QUESTIONS, words[1])
            && listed("it them the my to", words[2])
            && !listed(COMMON, words[1])
            && !listed(AUXILIARIES, words[1])
    });
    if goes_on || !(chinese_question || is_short_question || all.iter().take(4).enumerate().any(opens_question)) {
        hints |= Hints::TASK;
    }
    hints
}

/// Whether a message says yes. It is asked at every call, and mostly needs only the first word.
pub fn assents(text: &str) -> bool {
    let first = leading_words(text).next().unwrap_or_default();
    let chinese = || leading_words(text).filter(|word| word.starts_with(is_ideograph)).count();
    (CHINESE_ASSENTS.iter().any(|assent| text.starts_with(assent)) && chinese() <= 12)
        || (listed(ASSENTS, first) && (!listed("go do", first) || leading_words(text).count() <= 6))
}

fn leading_words(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter(|word| word.chars().all(char::is_alphabetic)).take(400)
}
