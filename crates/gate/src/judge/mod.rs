//! Asks the policy's judge. No ledger is held while a call waits for it.

mod docket;
mod dossier;
mod prompt;
mod queue;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use callgate_engine::judge::{Advice, Judgement, Opinion};
use callgate_engine::text::excerpt;
use callgate_policy::settings::judge::Judge as Settings;
use serde::Deserialize;

use crate::Gate;
pub(crate) use docket::Docket;
pub use dossier::{Dossier, Step};
pub use prompt::{Matter, Prompt, Task};

/// The wait after a first "not now" that names no time. It doubles with each one.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MOST_ATTEMPTS: u32 = 4;
/// In characters.
const LONGEST_REASON: usize = 400;

/// A model that reviews. The gate queues, retries, budgets and records.
pub trait Judge: Send + Sync {
    /// Asks once, and returns by `deadline`. No text that it returns may hold the API key.
    fn answer(&self, settings: &Settings, prompt: &Prompt, deadline: Instant) -> Result<Answer, Trouble>;
}

#[derive(Debug, Deserialize)]
pub struct Answer {
    pub verdict: Advice,
    pub reason: String,
    pub confidence: f64,
    /// What the exchange used, if the endpoint says.
    #[serde(skip)]
    pub tokens: Option<u64>,
}

/// Why there is no answer. Each cause continues "The judge gave no answer: …".
#[derive(Debug)]
pub enum Trouble {
    /// It asks to be tried later.
    Busy { cause: String, wait: Option<Duration> },
    /// The model did no work.
    Unasked(String),
    /// The model may have worked, so it counts as spending.
    Wasted(String),
}

impl Gate {
    /// Lets this gate consult the policy's judge. Without one, each review fails.
    pub fn judge_with(&self, judge: Box<dyn Judge>) {
        let _ = self.judge.set(judge);
    }

    /// Puts `matter` to the judge, through its queue and within its budget. Nothing is recorded.
    pub fn consult(&self, matter: &Matter) -> Judgement {
        let settings = &self.policy().settings.judge;
        let outcome = self.opinion(settings, matter, Duration::MAX);
        outcome.map_or_else(|failure| self.no_answer(&failure), Judgement::Given)
    }

    fn opinion(&self, settings: &Settings, matter: &Matter, patience: Duration) -> Result<Opinion, String> {
        let judge = self.judge.get().ok_or("this program cannot reach one")?;
        let deadline = Instant::now() + patience.min(Duration::from_secs(settings.timeout_seconds.into()));
        let key = self.key().map_err(|error| error.to_string())?;
        let prompt = Prompt::new(key, &settings.policy, matter);
        let mut place = queue::Place::take(self, settings, prompt.most_tokens(settings.answer_tokens), deadline)?;
        let mut attempts = 0;
        let Answer { verdict, reason, confidence, tokens } = loop {
            place.wait_for_turn()?;
            attempts += 1;
            match judge.answer(settings, &prompt, deadline) {
                Ok(answer) => break answer,
                Err(Trouble::Busy { cause, wait }) => {
                    place.hold_everyone(wait.unwrap_or(FIRST_BACKOFF * (1 << (attempts - 1))), &cause)?;
                    if attempts == MOST_ATTEMPTS {
                        return Err(cause);
                    }
                }
                Err(Trouble::Unasked(cause)) => return Err(cause),
                Err(Trouble::Wasted(cause)) => {
                    place.spend(None);
                    return Err(cause);
                }
            }
        };
        place.spend(tokens);
        if !(0.0..=1.0).contains(&confidence) {
            return Err("its confidence is not from 0 to 1".into());
        }
        let reason = excerpt(self.mask(reason.trim()).as_ref(), LONGEST_REASON).into_owned();
        let model = settings.model.clone().unwrap_or_default();
        Ok(Opinion { verdict, reason, confidence, model, at: self.now(), matter: String::new(), weighed: Vec::new() })
    }

    fn no_answer(&self, cause: &str) -> Judgement {
        Judgement::Failed { failure: excerpt(&self.mask(cause), LONGEST_REASON).trim_end_matches('.').into() }
    }
}
