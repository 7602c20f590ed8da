//! Checks a condition's names and types. CEL itself would only object during a call, and the rule would deny it.

use std::collections::{BTreeMap, BTreeSet};

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators as op};
use serde::de::DeserializeOwned;
use serde::de::value::{Error as WordError, StrDeserializer};

use super::{CACHED_MATCHES, LANGUAGE, remember_pattern};
use crate::diagnostic::Fault;
use crate::{Effect, Risk, Tier};

const MAX_DEPTH: usize = 64;

const VARIABLES: &[(&str, Kind)] =
    &[("args", Kind::Arguments), ("tool", Kind::Tool), ("caller", Kind::Caller), ("now", Kind::Time)];
const TOOL: &[(&str, Kind)] = &[
    ("name", Kind::Text),
    ("server", Kind::Text),
    ("tier", Kind::Tier),
    ("effect", Kind::Effect),
    ("risk", Kind::Risk),
    ("tags", Kind::List),
];
const CALLER: &[(&str, Kind)] =
    &[("user", Kind::Text), ("scopes", Kind::List), ("context", Kind::List), ("owns", Kind::Map)];
const TYPE_NAMES: &[&str] = &["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const TEXT_TESTS: &[&str] = &["contains", "startsWith", "endsWith", "matches"];
/// Offered in place of an unknown function.
const USUAL_FUNCTIONS: &[&str] =
    &["size", "has", "all", "exists", "filter", "lowerAscii", "trim", "split", "int", "double", "string", "getHours"];

/// What a condition refers to.
#[derive(Debug, Default)]
pub(super) struct Mentions {
    pub variables: BTreeSet<&'static str>,
    /// Keys at any depth of the arguments.
    pub keys: BTreeSet<String>,
    /// Top-level arguments, and whether their presence is tested.
    pub arguments: BTreeMap<String, bool>,
}

/// The type of an expression, as far as it is known without a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Unknown,
    Bool,
    Number,
    Text,
    List,
    Map,
    Time,
    Arguments,
    Tool,
    Caller,
    Tier,
    Effect,
    Risk,
}

#[derive(Default)]
struct Checker {
    mentions: Mentions,
    /// The variables of the enclosing loops.
    locals: Vec<String>,
    depth: usize,
}

/// Checks `program`, and points its `matches` calls at the cache of patterns.
pub(super) fn condition(program: &mut IdedExpr) -> Result<Mentions, Fault> {
    let mut checker = Checker::default();
    expect(checker.kind_of(program)?, Kind::Bool, "a condition")?;
    Ok(checker.mentions)
}

impl Checker {
    fn kind_of(&mut self, node: &mut IdedExpr) -> Result<Kind, Fault> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Fault::new("the condition is nested too deeply").help("split the rule"));
        }
        let kind = match &mut node.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => Kind::Bool,
            Expr::Literal(LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_)) => Kind::Number,
            Expr::Literal(LiteralValue::String(_)) => Kind::Text,
            Expr::Literal(_) => Kind::Unknown,
            Expr::Ident(name) => self.variable(name)?,
            Expr::Select(select) => self.select(select)?,
            Expr::Call(call) => self.call(call)?,
            Expr::List(list) => {
                list.elements.iter_mut().try_for_each(|item| self.kind_of(item).map(drop))?;
                Kind::List
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.kind_of(&mut entry.key)?;
                        self.kind_of(&mut entry.value)?;
                    }
                }
                Kind::Map
            }
            Expr::Comprehension(turns) => {
                self.kind_of(&mut turns.iter_range)?;
                let (start, outer) = (self.kind_of(&mut turns.accu_init)?, self.locals.len());
                self.locals.extend([&turns.iter_var, &turns.accu_var].into_iter().chain(&turns.iter_var2).cloned());
                self.kind_of(&mut turns.loop_step)?;
                self.locals.truncate(outer);
                // `map` and `filter` build a list; `all`, `exists` and `exists_one` answer a question.
                if start == Kind::List { Kind::List } else { Kind::Bool }
            }
            Expr::Struct(_) | Expr::Unspecified => return Err(Fault::new("a condition cannot build messages")),
        };
        self.depth -= 1;
        Ok(kind)
    }

    fn variable(&mut self, name: &str) -> Result<Kind, Fault> {
        if self.locals.iter().any(|local| local == name) || TYPE_NAMES.contains(&name) {
            return Ok(Kind::Unknown);
        }
        let (name, kind) = look_up(VARIABLES, "variable", name).map_err(|fault| {
            fault.help(format!("conditions see `args`, `tool`, `caller` and `now`; an argument is `args.{name}`"))
        })?;
        self.mentions.variables.insert(name);
        Ok(kind)
    }

    fn select(&mut self, select: &mut SelectExpr) -> Result<Kind, Fault> {
        let owner = self.kind_of(&mut select.operand)?;
        let kind = self.member(owner, &select.field, select.test)?;
        Ok(if select.test { Kind::Bool } else { kind })
    }

    fn member(&mut self, owner: Kind, key: &str, tested: bool) -> Result<Kind, Fault> {
        match owner {
            Kind::Tool => return Ok(look_up(TOOL, "tool field", key)?.1),
            Kind::Caller => return Ok(look_up(CALLER, "caller field", key)?.1),
            Kind::Arguments => *self.mentions.arguments.entry(key.into()).or_default() |= tested,
            Kind::Unknown | Kind::Map => {}
            other => return Err(Fault::new(format!("{} has no field `{key}`", other.noun()))),
        }
        self.mentions.keys.insert(key.into());
        Ok(Kind::Unknown)
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<Kind, Fault> {
        let is_method = call.target.is_some();
        let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        let kinds = operands.map(|operand| self.kind_of(operand)).collect::<Result<Vec<_>, _>>()?;
        let name = call.func_name.as_str();
        Ok(match (name, kinds.as_slice(), call.args.as_slice()) {
            (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, ..) => {
                kinds.iter().try_for_each(|&kind| expect(kind, Kind::Bool, "each side of `&&`, `||` and `!`"))?;
                Kind::Bool
            }
            (op::EQUALS | op::NOT_EQUALS, &[left, right], [left_node, right_node]) => {
                comparable(left, right)?;
                check_word(left, right_node)?;
                check_word(right, left_node)?;
                Kind::Bool
            }
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, &[left, right], _) => {
                if kinds.iter().any(|kind| matches!(kind, Kind::Tier | Kind::Risk)) {
                    return Err(Fault::new("levels would be compared by alphabet").help("use `in [\"high\", …]`"));
                }
                comparable(left, right)?;
                Kind::Bool
            }
            (op::IN, &[item, whole], [item_node, whole_node]) => {
                if let (Some(key), Kind::Arguments | Kind::Unknown) = (text_of(item_node), whole) {
                    self.member(whole, key, true)?;
                } else if whole.plain() != Kind::Map {
                    expect(whole, Kind::List, "the right side of `in`")?;
                }
                if let Expr::List(list) = &whole_node.expr {
                    list.elements.iter().try_for_each(|word| check_word(item, word))?;
                }
                Kind::Bool
            }
            (op::INDEX, &[owner, _], [_, key]) => match text_of(key) {
                Some(key) => self.member(owner, key, false)?,
                None => Kind::Unknown,
            },
            (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO | op::NEGATE, ..) => {
                if kinds.contains(&Kind::Number) { Kind::Number } else { Kind::Unknown }
            }
            _ if !name.starts_with(char::is_alphabetic) => Kind::Unknown,
            _ => {
                let kind = function(name, is_method, &kinds)?;
                if name == "matches" {
                    let pattern = call.args.last().and_then(text_of);
                    remember_pattern(pattern.ok_or_else(|| Fault::new("`matches` needs its pattern in quotes"))?)?;
                    call.args.splice(..0, call.target.take().map(|text| *text));
                    call.func_name = CACHED_MATCHES.into();
                }
                kind
            }
        })
    }
}

fn function(name: &str, is_method: bool, operands: &[Kind]) -> Result<Kind, Fault> {
    let Some(declared) = LANGUAGE.function(name) else {
        return Err(Fault::unknown("function", name, TEXT_TESTS.iter().chain(USUAL_FUNCTIONS).copied()));
    };
    let mut signatures = declared.overloads();
    if !signatures.any(|it| it.is_member_function() == is_method && it.arg_types().len() == operands.len()) {
        return Err(Fault::new(format!("`{name}` is not called like this")));
    }
    if TEXT_TESTS.contains(&name) {
        let checked = operands.iter().try_for_each(|&kind| expect(kind, Kind::Text, &format!("what `{name}` takes")));
        return checked.map(|()| Kind::Bool).map_err(|fault| fault.help("to search a list, write `item in list`"));
    }
    Ok(match name {
        "size" | "int" | "uint" | "double" => Kind::Number,
        _ if name.starts_with("get") => Kind::Number,
        "string" | "lowerAscii" | "upperAscii" | "trim" => Kind::Text,
        _ => Kind::Unknown,
    })
}

fn look_up(table: &[(&'static str, Kind)], what: &str, name: &str) -> Result<(&'static str, Kind), Fault> {
    let found = table.iter().find(|(own, _)| *own == name).copied();
    found.ok_or_else(|| Fault::unknown(what, name, table.iter().map(|(own, _)| *own)))
}

fn text_of(node: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &node.expr { Some(text.inner()) } else { None }
}

fn expect(found: Kind, wanted: Kind, what: &str) -> Result<(), Fault> {
    if found == Kind::Unknown || found.plain() == wanted {
        return Ok(());
    }
    Err(Fault::new(format!("{what} must be {}, not {}", wanted.noun(), found.noun())))
}

fn comparable(left: Kind, right: Kind) -> Result<(), Fault> {
    if left == Kind::Unknown || right == Kind::Unknown || left.plain() == right.plain() {
        return Ok(());
    }
    Err(Fault::new(format!("{} cannot be compared with {}", left.noun(), right.noun())))
}

/// A tier, effect or risk level that is misspelt would never be equal.
fn check_word(kind: Kind, other: &IdedExpr) -> Result<(), Fault> {
    fn spelled<T: DeserializeOwned>(word: &str) -> Result<(), Fault> {
        let parsed = T::deserialize(StrDeserializer::<WordError>::new(word));
        parsed.map(drop).map_err(|error| Fault::from_message(&error.to_string()))
    }
    match (kind, text_of(other)) {
        (Kind::Tier, Some(word)) => spelled::<Tier>(word),
        (Kind::Effect, Some(word)) => spelled::<Effect>(word),
        (Kind::Risk, Some(word)) => spelled::<Risk>(word),
        _ => Ok(()),
    }
}

impl Kind {
    /// The type that CEL sees.
    fn plain(self) -> Self {
        match self {
            Self::Tier | Self::Effect | Self::Risk => Self::Text,
            Self::Arguments | Self::Tool | Self::Caller => Self::Map,
            plain => plain,
        }
    }

    fn noun(self) -> &'static str {
        match self.plain() {
            Self::Bool => "true or false",
            Self::Number => "a number",
            Self::Text => "text",
            Self::List => "a list",
            Self::Map => "a map",
            Self::Time => "a time",
            _ => "a value",
        }
    }
}
