//! Bounds what the parser is given, because its tree takes up to a kilobyte for each token.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::keywords::{GRAVE, is_one_of};

/// A statement with more tokens is judged by its words, like one that does not parse.
const MOST_TOKENS: usize = 16_000;

/// With one of these, an item of a list is more than data.
const STRUCTURE: &[&str] = &["select", "with", "table", "from", "join", "values", "in"];

/// `tokens` without the data between the first and last item of each `VALUES` and `IN`, unless that leaves too many.
pub fn reduced(mut tokens: Vec<TokenWithSpan>) -> Option<Vec<TokenWithSpan>> {
    if tokens.len() <= MOST_TOKENS {
        return Some(tokens);
    }
    let mut is_data = vec![false; tokens.len()];
    for at in 0..tokens.len() {
        let Some((first, has_rows)) = list_after(&tokens, at) else { continue };
        let Some(second) = next_item(&tokens, first, has_rows) else { continue };
        let last = std::iter::successors(Some(second), |item| next_item(&tokens, *item, has_rows)).last();
        is_data[second..last.unwrap_or(second)].fill(true);
    }
    let mut is_data = is_data.into_iter();
    tokens.retain(|_| is_data.next() == Some(false));
    let mut statements = tokens.split(|token| token.token == Token::SemiColon);
    statements.all(|statement| solid(statement, 0).nth(MOST_TOKENS).is_none()).then_some(tokens)
}

/// Where the list starts that the token `at` announces, and whether its items are rows.
fn list_after(tokens: &[TokenWithSpan], at: usize) -> Option<(usize, bool)> {
    let Token::Word(word) = &tokens[at].token else { return None };
    let (bracket, _) = solid(tokens, at + 1).next().filter(|(_, token)| **token == Token::LParen)?;
    let has_rows = is_one_of(&word.value, &["values"]);
    let is_list = word.quote_style.is_none() && (has_rows || is_one_of(&word.value, &["in"]));
    is_list.then_some((bracket + usize::from(!has_rows), has_rows))
}

/// The place after the comma that ends the item at `start`, if that is only data. A row is one pair of brackets.
fn next_item(tokens: &[TokenWithSpan], start: usize, is_row: bool) -> Option<usize> {
    let mut depth = 0_usize;
    for (count, (at, token)) in solid(tokens, start).enumerate() {
        match token {
            Token::Comma if depth == 0 => return Some(at + 1),
            _ if is_row && depth == 0 && (count > 0 || *token != Token::LParen) => return None,
            Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
            Token::RParen | Token::RBracket | Token::RBrace => depth = depth.checked_sub(1)?,
            Token::Word(word) if is_one_of(&word.value, STRUCTURE) || is_one_of(&word.value, GRAVE) => return None,
            Token::SemiColon => return None,
            _ => {}
        }
    }
    None
}

/// The tokens from `start` on that are no space or comment, with their places.
fn solid(tokens: &[TokenWithSpan], start: usize) -> impl Iterator<Item = (usize, &Token)> {
    let numbered = (start..).zip(tokens[start..].iter().map(|token| &token.token));
    numbered.filter(|(_, token)| !matches!(token, Token::Whitespace(_)))
}
