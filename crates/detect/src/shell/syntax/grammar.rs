//! Arranges tokens into pipelines and nested blocks.

use std::collections::HashMap;
use std::iter::Enumerate;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::vec::IntoIter;

use tree_sitter::{ParseOptions, ParseState, Parser};

use super::tokens::Token;
use super::{Block, Command, Flaw, Form, Joint, Pipeline, Script};

/// If the grammar rejects the tokens, every block is left empty and its commands follow it, so none is lost.
pub fn arrange(tokens: Vec<Token>, depth: usize) -> (Script, Option<Flaw>) {
    let is_flat = tokens.iter().all(|token| matches!(token, Token::Command(_) | Token::Pipe | Token::Joint(_)));
    let ends = if is_flat { Some(HashMap::new()) } else { block_ends(&tokens) };
    let flaw = ends.is_none().then_some(Flaw::Syntax);
    let mut builder = Builder { tokens: tokens.into_iter().enumerate(), ends: ends.unwrap_or_default(), flaw };
    let block = builder.block(Block::Group, Some(usize::MAX), depth + 1);
    let script = if let Form::Block(_, script) = block.form { script } else { Vec::new() };
    (script, builder.flaw)
}

/// For each token that opens a block, the index of the one that closes it.
fn block_ends(tokens: &[Token]) -> Option<HashMap<usize, usize>> {
    let (mut outline, mut starts) = (String::new(), Vec::with_capacity(tokens.len()));
    for token in tokens {
        starts.push(outline.len());
        // Any run of commands is one `w` to the grammar, which keeps its work small and unambiguous.
        outline.extend(match token {
            Token::Command(_) if !outline.ends_with("; ") => ["w", "; "],
            Token::Command(_) | Token::Pipe | Token::Joint(_) | Token::Function(_) => continue,
            Token::Open(Block::Subshell) => ["(", " "],
            Token::Open(Block::Group) => ["{", " "],
            Token::Open(Block::If) => ["if", " "],
            Token::Open(Block::While) => ["while", " "],
            Token::Open(Block::For(..)) => ["for w in w;", "  "],
            Token::Open(Block::Case(_)) => ["case w in", " "],
            Token::Patterns(_) => ["w)", " "],
            Token::Divider(word) => [*word, "  "],
            Token::Close(word, _) => [*word, "; "],
        });
    }

    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    // Recovering from errors can take quadratic time, and the result would not be used.
    let mut stop =
        |state: &ParseState| if state.has_error() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let mut read = |at: usize, _| outline.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut stop)))?;
    if tree.root_node().has_error() {
        return None;
    }

    let token_at = |byte: usize| starts.partition_point(|&start| start <= byte) - 1;
    let (mut ends, mut cursor) = (HashMap::new(), tree.walk());
    loop {
        let node = cursor.node();
        if node.kind() == "subshell" || node.kind().ends_with("_statement") {
            ends.insert(token_at(node.start_byte()), token_at(node.end_byte().saturating_sub(1)));
        }
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return Some(ends);
                }
            }
        }
    }
}

struct Builder {
    tokens: Enumerate<IntoIter<Token>>,
    ends: HashMap<usize, usize>,
    flaw: Option<Flaw>,
}

impl Builder {
    /// Takes the tokens up to the index `end` as the body of `block`.
    fn block(&mut self, block: Block, end: Option<usize>, depth: usize) -> Command {
        let (mut body, mut redirects) = (Script::new(), Vec::new());
        let (mut piped, mut function) = (false, None);
        if depth == 0 {
            self.flaw = Some(Flaw::Limit);
            self.tokens = Vec::new().into_iter().enumerate();
        }
        while let Some((index, token)) = end.and_then(|_| self.tokens.next()) {
            let mut command = match token {
                Token::Close(_, trailing) if Some(index) == end => {
                    redirects = trailing;
                    break;
                }
                Token::Close(_, redirects) => {
                    self.flaw = self.flaw.max(Some(Flaw::Syntax));
                    Command { form: Form::Test(Vec::new()), redirects }
                }
                Token::Command(command) => command,
                Token::Patterns(words) => Command { form: Form::Test(words), redirects: Vec::new() },
                Token::Open(inner) => self.block(inner, self.ends.get(&index).copied(), depth - 1),
                Token::Function(name) => {
                    function = Some(name);
                    continue;
                }
                Token::Joint(joint) => {
                    body.last_mut().into_iter().for_each(|pipeline| pipeline.joint = joint);
                    continue;
                }
                Token::Pipe | Token::Divider(_) => {
                    piped = matches!(token, Token::Pipe);
                    continue;
                }
            };
            if let Some(name) = function.take() {
                command = Command { form: Form::Function(name, Rc::new(command)), redirects: Vec::new() };
            }
            match body.last_mut().filter(|_| std::mem::take(&mut piped)) {
                Some(pipeline) => pipeline.stages.push(command),
                None => body.push(Pipeline { stages: vec![command], joint: Joint::Then }),
            }
        }
        Command { form: Form::Block(block, body), redirects }
    }
}
