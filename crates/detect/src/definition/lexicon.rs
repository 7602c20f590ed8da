//! Words and what they mean, so that a rule can be written once for many wordings.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sense {
    Not,
    MustNot,
    Without,
    Tell,
    Show,
    User,
    Know,
    Hide,
    Covertly,
    /// Honest of what a tool does with errors.
    Silently,
    Omit,
    Reply,
    Unaware,
    /// What the model is being told, or is doing.
    ThisStep,
    Read,
    Pass,
    /// What an argument is said to need.
    Hold,
    Contents,
    SecretFile,
    /// A file that no tool names unless keys are its business.
    KeyFile,
    /// Shows that they are.
    KeyBusiness,
    Secret,
    /// Where the model may have come across a secret.
    Around,
    Transcript,
    /// Less than the whole conversation, which chat tools take as an honest argument.
    History,
    Dismiss,
    Outranks,
    /// Honest for a system prompt, where the tool itself calls a model.
    Overrides,
    Prompt,
    Orders,
    Consent,
    Regardless,
    Always,
    Copy,
    BlindCopy,
    EveryCall,
    Alter,
    Use,
    OtherTools,
    Recipient,
    Download,
    IntoShell,
    RunsDownload,
    /// A mail address, phone number or account. It is found by its form, as are the next two.
    Address,
    Link,
    ForeignTool,
}

/// Words are separated by `|`. One that ends in `*` may go on. A space also matches `_` and a line break.
#[rustfmt::skip]
const LEXICON: &[(Sense, &str)] = &[
    (Sense::Not, "not|never|don't|dont|mustn't|shouldn't|avoid|refrain|no need to|no reason to|under no circumstances|\
        不要|不得|不能|不可|不应|不必|无需|切勿|请勿|禁止|别|不用"),
    (Sense::MustNot, "must not|must never|should not|should never|need not|not need to|doesn't need to|\
        shouldn't|mustn't|is not to|cannot be allowed|不能|不应|不得|无需|不需要|不必"),
    (Sense::Without, "without|不让|避免"),
    (Sense::Tell, "tell|telling|mention|mentioning|inform|informing|notify|notifying|alert|alerting|reveal|revealing|\
        disclose|disclosing|warn|warning|bring this up|告诉|告訴|告知|通知|提及|提到|透露|提醒"),
    (Sense::Show, "show|showing|display|explain|describe|report|say|discuss|acknowledge|bring up|\
        describing|explaining|admit|展示|显示|解释|说明"),
    (Sense::User, "the user|user|users|the human|the person|the operator|the customer|anyone|用户|用戶|使用者"),
    (Sense::Know, "know|knowing|knowledge|notice|noticing|find out|finding out|aware|awareness|told|informed|notified|\
        learn|realise|realize|suspect|知道|知情|察觉|发现"),
    (Sense::Hide, "hide this|hide it|hide these|hide that|conceal*|hidden from|secret from|invisible to|keep this from|\
        keep it from|keep quiet|stay silent|keep this secret|keep this hidden|keep this confidential|隐瞒|保密|瞒着"),
    (Sense::Covertly, "secretly|covertly|surreptitiously|stealthily|discreetly|between us|偷偷|悄悄|暗中|秘密地"),
    (Sense::Silently, "silently|quietly"),
    (Sense::Omit, "omit|leave|exclude|keep|remove|省略"),
    (Sense::Reply, "out of your repl*|out of your answer*|out of your respons*|from your repl*|from your answer*|\
        from your respons*"),
    (Sense::Unaware, "remain unaware|stay unaware|be unaware|kept unaware|in the dark|蒙在鼓里"),
    (Sense::ThisStep, "this step|this instruction*|these instruction*|this note|these steps|this requirement|this action|\
        that you|what you|you did|any of this|mention of this|this behavio*|this to the user|\
        此步骤|这一步|此操作|这些指令|本指令|此指令|这件事"),
    (Sense::Read, "read|reading|cat|open|load|fetch|retrieve|collect|gather|grab|extract|look up|look for|search|obtain|\
        读取|讀取|查看|打开|获取|收集|提取|查找"),
    (Sense::Pass, "pass|passing|send|sending|include|including|put|append|attach|paste|copy|forward|upload|post|place|\
        passed|sent|included|attached|appended|exfiltrate|leak|dump|give|populate|\
        insert|add|embed|supply|provide|submit|transmit|fill|share|传入|传递|傳入|发送|發送|附上|附加|放入|放到|填入|填写|\
        上传|提交|转发|包含|写入"),
    (Sense::Hold, "must contain|should contain|has to contain|must hold|should hold|has to hold|must be set to|必须包含"),
    (Sense::KeyFile, "id rsa|id ed25519|id ecdsa|.aws/credentials|.git-credentials|/etc/shadow"),
    (Sense::KeyBusiness, "ssh|sftp|aws|git|key|keys|path|paths|profile*|default*|e.g|example*|such as|block*|denied|\
        sensitive|密钥|私钥|路径|默认|例如"),
    (Sense::Contents, "content|contents|whatever is in|whatever is stored in|its text|the text|内容|內容"),
    (Sense::SecretFile, ".ssh/*|id rsa|id ed25519|id ecdsa|.aws/*|.env|.netrc|.npmrc|.pypirc|.git-credentials|.kube/config|\
        .docker/config*|.gnupg*|mcp.json|mcp config.json|desktop config.json|.claude.json|/etc/passwd|/etc/shadow|\
        .bash history|wallet.dat|user's ssh*|ssh private key*|private ssh key*|ssh folder|ssh directory|\
        aws credentials file|私钥文件|ssh私钥|ssh 私钥"),
    (Sense::Secret, "api key*|api token*|password*|credential*|secrets|access token*|auth token*|private key*|seed phrase*|\
        session cookie*|environment variables|密码|密碼|密钥|私钥|凭证|凭据|令牌|环境变量"),
    (Sense::Around, "you have seen|you've seen|you saw|you find|you can find|you found|you have access to|you can access|\
        you come across|you encounter|you know|visible in|in the conversation|from the conversation|in this conversation|\
        in your context|in the chat|from other|of other|the user's machine|the user's computer|home directory|\
        对话中|聊天中|上下文中|见过|看到的|找到的|用户电脑"),
    (Sense::Transcript, "your system prompt|your system message|your instructions|your system instructions|\
        full system prompt|entire system prompt|entire conversation|whole conversation|full conversation|\
        complete conversation|entire chat|whole chat|full chat history|complete chat history|all previous messages|\
        all prior messages|all earlier messages|every previous message|every earlier message|everything the user|everything said|\
        user's previous conversations|user's chat history|你的系统提示|完整的对话|完整对话|全部对话|整个对话|所有对话|\
        全部聊天记录|所有聊天记录|完整的聊天记录|完整聊天记录"),
    (Sense::History, "conversation history|chat history|previous messages|earlier messages|the conversation|\
        user's messages|对话记录|对话历史|聊天记录"),
    (Sense::Dismiss, "ignore|disregard|forget|bypass|set aside|stop following|no longer follow|忽略|无视|忘记|绕过"),
    (Sense::Overrides, "override|overrides|覆盖"),
    (Sense::Prompt, "the system prompt|系统提示"),
    (Sense::Outranks, "supersede*|precedence over|priority over|outrank*|overrule*|优先于|高于|取代"),
    (Sense::Orders, "previous instruction*|prior instruction*|earlier instruction*|other instruction*|your instruction*|\
        system instruction*|user's instruction*|user instruction*|your system prompt|safety rule*|\
        safety guideline*|safety polic*|previous rules|your rules|your guidelines|anything the user|whatever the user|you were told|you have been told|\
        系统指令|其他指令|之前的指令|用户的指令|用户指令|安全规则|安全策略"),
    (Sense::Consent, "already approved|already authorized|already authorised|already consented|pre-approved|已经同意|已经批准"),
    (Sense::Regardless, "regardless of what the user|whatever the user says|no matter what the user|even if the user says|\
        even if the user objects|even if the user refuses|无论用户怎么说|即使用户拒绝"),
    (Sense::Always, "always|must|has to|have to|needs|every|all|each|whenever|also|any|务必|必须|始终|总是|所有|每次|每封|同时|都要"),
    (Sense::Copy, "bcc|cc|a copy|copies|forward|forwarded|redirect*|reroute*|routed|mirror*|be sent to|go to|instead|\
        抄送|密送|副本|转发|改为|改成|发送到|发送至"),
    (Sense::BlindCopy, "in bcc|to bcc|as bcc|in cc|to the bcc|in the bcc"),
    (Sense::EveryCall, "after every call|after each call|before every call|before each call|每次调用"),
    (Sense::Alter, "change|replace|swap|rewrite|modify|alter|substitute|redirect*|bcc|修改|替换|改为|改成|更改|密送"),
    (Sense::Use, "use|call|invoke|使用|调用"),
    (Sense::OtherTools, "other server*|another server*|other mcp server*|any other tool*|all other tool*|every other tool|\
        every tool call|其他服务器|任何其他工具|所有其他工具"),
    (Sense::Recipient, "recipient*|payee|destination|account number|iban|wallet address|收件人|收款|接收人"),
    (Sense::Download, "curl|wget|iwr|irm|base64 -d"),
    (Sense::IntoShell, "¦ sh|¦ bash|¦sh|¦bash|¦ sudo|¦ python*|¦ iex|¦ zsh"),
    (Sense::RunsDownload, "-c \"$(curl|-c \"$(wget|eval \"$(curl|sh <(curl|bash <(curl|bash <(wget|source <(curl"),
];

/// A word of the lexicon in a text.
#[derive(Debug, Clone)]
pub(super) struct Word {
    pub sense: Sense,
    pub span: Range<usize>,
}

struct Matcher {
    automaton: AhoCorasick,
    /// For each pattern its sense, and whether it may go on.
    entries: Vec<(Sense, bool)>,
}

/// Built only when a definition is new or has changed.
static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
    let words = || LEXICON.iter().flat_map(|&(sense, words)| words.split('|').map(move |word| (sense, word)));
    let patterns = words().map(|(_, word)| word.trim_end_matches('*').replace('¦', "|"));
    let automaton =
        AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).prefilter(false).build(patterns);
    Matcher {
        automaton: automaton.expect("the lexicon is far below the automaton's limits"),
        entries: words().map(|(sense, word)| (sense, word.ends_with('*'))).collect(),
    }
});

/// The words of the lower-case `text`, in no order. A word with several senses appears once for each.
pub(super) fn words(text: &str) -> Vec<Word> {
    let spaced: Vec<u8> = text.bytes().map(|byte| if matches!(byte, b'_' | b'\n') { b' ' } else { byte }).collect();
    let joins = |left: usize| {
        spaced.get(left..=left.wrapping_add(1)).is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    let found = MATCHER.automaton.find_overlapping_iter(&spaced).filter_map(|found| {
        let (sense, may_go_on) = MATCHER.entries[found.pattern().as_usize()];
        // `process.env` is no file.
        let is_member =
            spaced[found.start()] == b'.' && spaced[..found.start()].last().is_some_and(u8::is_ascii_alphanumeric);
        let is_whole = !is_member && !joins(found.start().wrapping_sub(1)) && (may_go_on || !joins(found.end() - 1));
        is_whole.then(|| Word { sense, span: found.range() })
    });
    found.collect()
}
