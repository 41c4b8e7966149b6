//! From text to sqlparser's tree.

use sqlparser::ast;
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

const MAX_BYTES: usize = 64 << 10;
/// sqlparser drops and prints a chain of operators by recursion, so its length must be bounded first.
const MAX_OPERATORS: usize = 2000;
pub const UNCLOSED: &str =
    "a parenthesis is not closed; inside [ ] or { }, YAML ends a value at a comma unless it is quoted";
pub const MAX_DEPTH: usize = 64;

#[derive(Debug)]
struct Weirstat;

impl Dialect for Weirstat {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_' || c == '@'
    }

    /// `||` binds less tightly than arithmetic, as in PostgreSQL.
    fn get_next_precedence(&self, parser: &Parser<'_>) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(Precedence::PlusMinus) - 1))
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_' || c == '@'
    }
}

/// SQL reserves `from`, `user`, `time` and hundreds more, which records use as names.
/// Only the words that these expressions need stay keywords.
fn tokens(source: &str) -> Result<Vec<TokenWithSpan>, String> {
    use Keyword::*;
    if source.len() > MAX_BYTES {
        return Err(format!("an expression may be at most {} KiB long", MAX_BYTES >> 10));
    }
    let mut tokens = Tokenizer::new(&Weirstat, source).tokenize_with_location().map_err(|error| error.to_string())?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let is = |token: &TokenWithSpan, keyword| matches!(&token.token, Token::Word(word) if word.keyword == keyword);
    let has_case = tokens.iter().any(|token| is(token, CASE)) && tokens.iter().any(|token| is(token, WHEN));
    let (mut after_dot, mut operators) = (false, 0);
    for token in &mut tokens {
        match &mut token.token {
            Token::Word(word) => match word.keyword {
                AND | OR | NOT | IN | BETWEEN | LIKE | ILIKE | IS | AS if !after_dot => operators += 1,
                NULL | TRUE | FALSE | ESCAPE if !after_dot => {}
                CASE | WHEN | THEN | ELSE | END if has_case && !after_dot => {}
                _ => word.keyword = NoKeyword,
            },
            Token::Comma | Token::Number(..) | Token::SingleQuotedString(_) => {}
            _ => operators += 1,
        }
        after_dot = token.token == Token::Period;
    }
    if operators > MAX_OPERATORS {
        return Err(format!("an expression may have at most {MAX_OPERATORS} operators; IN takes a longer list"));
    }
    Ok(tokens)
}

pub fn parse(source: &str) -> Result<ast::Expr, String> {
    let mut parser = Parser::new(&Weirstat).with_recursion_limit(MAX_DEPTH).with_tokens_with_locations(tokens(source)?);
    let expression = parser.parse_expr().map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        _ if source.matches('(').count() > source.matches(')').count() => UNCLOSED.to_owned(),
        ParserError::ParserError(why) | ParserError::TokenizerError(why) => format!("not a valid expression: {why}"),
    })?;
    match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(expression),
        TokenWithSpan { token, span } => Err(format!(
            "unexpected `{token}` at column {} of the expression; a name with a space needs double quotes, \
             and text single ones",
            span.start.column
        )),
    }
}

pub fn too_deep() -> String {
    format!("an expression may nest at most {MAX_DEPTH} deep")
}

/// A spelling that ignores white space and the case of keywords and functions, to tell whether a setting changed.
pub fn canonical(source: &str) -> String {
    let Ok(tokens) = tokens(source) else { return source.to_owned() };
    let mut spelled = String::new();
    for (index, token) in tokens.iter().enumerate() {
        let called = tokens.get(index + 1).is_some_and(|next| next.token == Token::LParen);
        let joined = index == 0
            || matches!(tokens[index - 1].token, Token::Period | Token::LParen | Token::LBracket)
            || matches!(token.token, Token::Period | Token::Comma | Token::LBracket | Token::RBracket)
            || matches!(token.token, Token::LParen | Token::RParen);
        spelled += if joined { "" } else { " " };
        spelled += &match &token.token {
            Token::Word(word) if called || word.keyword != Keyword::NoKeyword => word.value.to_lowercase(),
            Token::Word(word) if word.quote_style.is_some() => format!("\"{}\"", word.value.replace('"', "\"\"")),
            Token::SingleQuotedString(text) => format!("'{}'", text.replace('\'', "''")),
            other => other.to_string(),
        };
    }
    spelled
}

/// The text of `source` from the start of `token`.
fn from_token<'a>(source: &'a str, token: &TokenWithSpan) -> &'a str {
    let start = token.span.start;
    let line: usize = source.split_inclusive('\n').take(start.line as usize - 1).map(str::len).sum();
    let column: usize = source[line..].chars().take(start.column as usize - 1).map(char::len_utf8).sum();
    &source[line + column..]
}

/// Cuts `EXPRESSION as NAME` in two.
pub fn split_alias(source: &str) -> Option<(&str, String)> {
    let tokens = tokens(source).ok()?;
    let [_, .., keyword, name] = &tokens[..] else { return None };
    match (&keyword.token, &name.token) {
        (Token::Word(word), Token::Word(name)) if word.keyword == Keyword::AS => {
            Some((source.strip_suffix(from_token(source, keyword))?, name.value.clone()))
        }
        _ => None,
    }
}

/// Cuts `name(argument)` into the name, in lower case, and the argument.
pub fn split_call(source: &str) -> Option<(String, &str)> {
    let (name, rest) = source.split_once('(')?;
    let argument = rest.trim_end().strip_suffix(')')?.trim();
    // In `sum(a) / count(b)` the last parenthesis does not close the first.
    let mut depth = 0;
    let is_one_call = tokens(argument).unwrap_or_default().iter().all(|token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth >= 0
    });
    is_one_call.then(|| (name.trim().to_lowercase(), argument))
}

/// The terms of `a AND b AND c`, each as an expression of its own.
pub fn conjuncts(source: &str) -> Result<Vec<String>, String> {
    let whole = parse(source)?;
    let (mut waiting, mut terms) = (vec![&whole], Vec::new());
    while let Some(term) = waiting.pop() {
        match term {
            ast::Expr::Nested(inner) => waiting.push(inner),
            ast::Expr::BinaryOp { left, op: ast::BinaryOperator::And, right } => waiting.extend([&**right, left]),
            _ => terms.push(term.to_string()),
        }
    }
    Ok(terms)
}

/// The two sides of `a = b`.
pub fn split_equality(source: &str) -> Option<[String; 2]> {
    let ast::Expr::BinaryOp { left, op: ast::BinaryOperator::Eq, right } = &parse(source).ok()? else { return None };
    Some([left.to_string(), right.to_string()])
}
