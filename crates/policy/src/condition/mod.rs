//! The CEL conditions of rules.

mod check;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};
use std::time::Duration;

use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::diagnostic::Fault;
use crate::language::{Expression, fold};
use crate::{Effect, Risk, Tier};

/// The most turns that all the loops of one condition may take.
const MAX_ITERATIONS: u64 = 10_000;
const MAX_BYTES: usize = 4096;
const MAX_NESTING: u16 = 32;

/// Stands in for CEL's `matches`, which compiles its pattern anew on every call.
const CACHED_MATCHES: &str = "@matches";

/// The patterns that conditions give to `matches`. Only a policy can add one, never a call.
static PATTERNS: RwLock<BTreeMap<String, Expression>> = RwLock::new(BTreeMap::new());

static LANGUAGE: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut language = Env::stdlib();
    language.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    language.add_extension(cel::extensions::strings).expect("the standard library leaves these names free");
    Arc::new(language)
});

static FUNCTIONS: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut context = Context::with_env(LANGUAGE.clone());
    context.add_function(CACHED_MATCHES, cached_matches).expect("no CEL name starts with `@`");
    context
});

/// A CEL expression over `args`, `tool`, `caller` and `now`, such as `args.amount > 100`.
#[derive(JsonSchema)]
#[schemars(with = "String")]
pub struct Condition {
    written: String,
    /// Of a policy that has been checked before, only the conditions that a call meets are compiled.
    compiled: OnceLock<Option<Box<Compiled>>>,
}

struct Compiled {
    program: IdedExpr,
    mentions: check::Mentions,
}

/// The `tool` of a condition.
#[derive(Debug, Serialize)]
pub struct ToolView<'a> {
    pub name: &'a str,
    pub server: &'a str,
    pub tier: Tier,
    pub effect: Effect,
    pub risk: Option<Risk>,
    pub tags: &'a [String],
}

/// The keys that some conditions mention, by their folded form.
#[derive(Debug, Clone, Default)]
pub struct Spellings {
    keys: HashMap<String, BTreeSet<String>>,
    variables: BTreeSet<&'static str>,
}

/// The variables of one call, shared by all the conditions that look at it.
pub struct Bindings(Context<'static, 'static>);

impl Condition {
    /// The error is a phrase that holds no value from the call.
    pub fn holds(&self, bindings: &Bindings) -> Result<bool, String> {
        let Compiled { program, mentions } = self.compiled().ok_or("it is not valid in this release")?;
        match bindings.0.resolve(program) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("its result is neither true nor false".into()),
            Err(ExecutionError::NoSuchKey(key)) if mentions.keys.contains(&*key) => {
                Err(format!("the call has no `{key}` (test for an optional argument with `has`)"))
            }
            Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)) => {
                Err("it looks up something that the call does not have".into())
            }
            Err(ExecutionError::IterationBudgetExceeded { limit }) => Err(format!("it needs more than {limit} steps")),
            Err(ExecutionError::NoSuchOverload(overload)) => Err(format!("it {overload}")),
            Err(_) => Err("a value does not suit what the condition does with it".into()),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }

    pub(crate) fn reads(&self, variable: &str) -> bool {
        self.compiled().is_some_and(|compiled| compiled.mentions.variables.contains(variable))
    }

    /// Whether it is false whatever the call.
    pub(crate) fn is_never_true(&self) -> bool {
        self.holds(&Bindings(FUNCTIONS.new_inner_scope())) == Ok(false)
    }

    /// The top-level arguments that it names, each with whether it tests that the argument is there.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = (&str, bool)> {
        let arguments = self.compiled().into_iter().flat_map(|compiled| &compiled.mentions.arguments);
        arguments.map(|(name, tested)| (name.as_str(), *tested))
    }

    fn compiled(&self) -> Option<&Compiled> {
        self.compiled.get_or_init(|| compile(&self.written).ok()).as_deref()
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (is_new, written) = (input.is_human_readable(), String::deserialize(input)?);
        let compiled = is_new.then(|| compile(&written)).transpose().map_err(de::Error::custom)?;
        Ok(Self { written, compiled: compiled.map_or_else(OnceLock::new, |compiled| Some(compiled).into()) })
    }
}

/// The same whether or not it has been compiled yet.
impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Condition").field(&self.written).finish()
    }
}

fn compile(written: &str) -> Result<Box<Compiled>, Fault> {
    if written.len() > MAX_BYTES {
        return Err(Fault::new(format!("a condition has at most {MAX_BYTES} bytes")).help("split the rule"));
    }
    let mut program = parse(written)?;
    let mentions = check::condition(&mut program)?;
    Ok(Box::new(Compiled { program, mentions }))
}

fn parse(written: &str) -> Result<IdedExpr, Fault> {
    // The default parser takes a millisecond to start, which a hook would pay on every call.
    PrattParser::new().max_recursion_depth(MAX_NESTING).parse(written).map_err(|errors| {
        let first = errors.errors.first().map(|error| {
            let cause = error.msg.split(" expecting").next().unwrap_or_default();
            format!(" at character {}: {}", error.pos.1, cause.trim_start_matches("Syntax error: "))
        });
        Fault::new(format!("the condition is not valid CEL{}", first.unwrap_or_default()))
            .help("compare with `==`, combine with `&&`, `||` and `!`, and put text in quotes")
    })
}

impl Spellings {
    pub(crate) fn of<'a>(conditions: impl Iterator<Item = &'a Condition>) -> Self {
        let mut spellings = Self::default();
        for Compiled { mentions, .. } in conditions.filter_map(Condition::compiled) {
            spellings.variables.extend(&mentions.variables);
            for key in &mentions.keys {
                spellings.keys.entry(fold(key).into()).or_default().insert(key.clone());
            }
        }
        spellings
    }

    /// Spells each key as the conditions do: a server that takes `Force` for `force` must not get past `args.force`.
    fn convert(&self, value: &Value) -> Result<cel::Value, String> {
        Ok(match value {
            Value::Null => cel::Value::Null,
            Value::Bool(flag) => cel::Value::Bool(*flag),
            Value::Number(number) => match number.as_i64() {
                Some(whole) => cel::Value::Int(whole),
                None => cel::Value::Float(number.as_f64().unwrap_or(f64::MAX)),
            },
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(|item| self.convert(item)).collect::<Result<Vec<_>, _>>()?.into(),
            Value::Object(members) => {
                let mut map = HashMap::new();
                // Servers read null as "not given", and so does `has`.
                for (key, member) in members.iter().filter(|(_, member)| !member.is_null()) {
                    let member = self.convert(member)?;
                    let Some(spellings) = self.keys.get(&*fold(key)) else {
                        map.insert(key.clone(), member);
                        continue;
                    };
                    for spelling in spellings {
                        if map.insert(spelling.clone(), member.clone()).is_some() {
                            return Err(format!("the call has `{spelling}` twice, in different letter case"));
                        }
                    }
                }
                map.into()
            }
        })
    }
}

impl Bindings {
    /// Binds the variables that `spellings` mention. `at` is in milliseconds since the Unix epoch.
    pub fn new(
        spellings: &Spellings,
        arguments: &Value,
        tool: &ToolView<'_>,
        caller: &impl Serialize,
        at: i64,
    ) -> Result<Self, String> {
        let mut context = FUNCTIONS.new_inner_scope();
        for &name in &spellings.variables {
            let value = match name {
                "args" => spellings.convert(arguments)?,
                "tool" => cel::to_value(tool).map_err(|error| error.to_string())?,
                "caller" => cel::to_value(caller).map_err(|error| error.to_string())?,
                _ => cel::Value::Timestamp(after_epoch(Duration::from_millis(at.clamp(0, 1 << 47).unsigned_abs()))),
            };
            context.add_variable_from_value(name, value);
        }
        Ok(Self(context))
    }
}

/// Generic because CEL does not export the name of its time type.
fn after_epoch<Time: Default + std::ops::Add<Duration, Output = Time>>(elapsed: Duration) -> Time {
    Time::default() + elapsed
}

fn remember_pattern(pattern: &str) -> Result<(), Fault> {
    let expression = pattern.to_owned().try_into()?;
    PATTERNS.write().unwrap_or_else(PoisonError::into_inner).entry(pattern.into()).or_insert(expression);
    Ok(())
}

fn cached_matches(text: Arc<String>, pattern: Arc<String>) -> Result<bool, ExecutionError> {
    let patterns = PATTERNS.read().unwrap_or_else(PoisonError::into_inner);
    let found = patterns.get(&*pattern).and_then(|expression| expression.finds(&text));
    found.ok_or_else(|| ExecutionError::function_error("matches", "the pattern is too large"))
}
