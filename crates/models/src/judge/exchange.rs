//! One question to the endpoint, with its key.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use callgate_gate::judge::{Answer, Prompt, Trouble};
use callgate_policy::settings::sandbox::Credential;
use callgate_proxy::credentials;
use callgate_upstream::{Error, Http};
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;

use super::wire::Request;
use super::{LATE, Settings};

const LARGEST_REPLY: usize = 1 << 20;
/// A shorter key is a stand-in for a server that wants none, and would match ordinary words.
const SHORTEST_KEY: usize = 8;

#[derive(Default)]
pub(super) struct Client {
    http: OnceLock<Result<Http, String>>,
    /// Kept until the endpoint refuses it, since a command can be slow or prompt the user.
    key: Mutex<Option<(Credential, String)>>,
}

struct Reply {
    status: StatusCode,
    wait: Option<Duration>,
    /// Null if it is not JSON.
    body: Value,
}

impl Client {
    pub(super) fn ask(&self, settings: &Settings, prompt: &Prompt, deadline: Instant) -> Result<Answer, Trouble> {
        let mut request = Request::new(settings, prompt).map_err(Trouble::Unasked)?;
        let key = settings.key.as_ref().map(|source| self.key(source)).transpose()?;
        let secret = key.as_deref().filter(|key| key.len() >= SHORTEST_KEY);
        let without_key = |text: &str| secret.map_or_else(|| text.into(), |key| text.replace(key, "[the key]"));
        let http = self.http.get_or_init(|| callgate_upstream::runtime().map(Http::new).map_err(|it| it.to_string()));
        let http = http.as_ref().map_err(|cause| Trouble::Unasked(cause.clone()))?;
        loop {
            let left = deadline.checked_duration_since(Instant::now()).ok_or_else(|| Trouble::Unasked(LATE.into()))?;
            let post = http.request(Method::POST, &request.url).map_err(|error| Trouble::Unasked(error.to_string()))?;
            let Reply { status, wait, body } = http.runtime.block_on(send(request.fill(post, key.as_deref()), left))?;
            // Some endpoints put their error in a list.
            let body = body.get(0).unwrap_or(&body);
            let (cause, error) = (format!("it answered with status {}", status.as_u16()), &body["error"]);
            let complaint = [&error["message"], error, &body["message"]].into_iter().find_map(Value::as_str);
            return match status.as_u16() {
                200..300 => {
                    let answer = request.read(body).map_err(|cause| Trouble::Wasted(cause.into()))?;
                    Ok(Answer { reason: without_key(&answer.reason), ..answer })
                }
                400 | 422 if request.relax(complaint.unwrap_or_default()) => continue,
                // What it says now may quote part of the key.
                401 | 403 => {
                    self.key.lock().take();
                    Err(Trouble::Unasked(format!("{cause}; check `judge.key`")))
                }
                429 | 500 | 502..=504 | 529 => Err(Trouble::Busy { cause, wait }),
                _ => Err(Trouble::Unasked(match complaint {
                    Some(complaint) => format!("{cause} ({})", without_key(complaint)),
                    None => cause,
                })),
            };
        }
    }

    fn key(&self, source: &Credential) -> Result<String, Trouble> {
        if let Some((_, key)) = self.key.lock().as_ref().filter(|(known, _)| known == source) {
            return Ok(key.clone());
        }
        let unusable = |cause: String| Trouble::Unasked(format!("`judge.key` cannot be used: {cause}"));
        let key = credentials::fetch(source, &[]).map_err(|error| unusable(error.to_string()))?.trim().to_owned();
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unusable("it is not one word of ASCII".into()));
        }
        *self.key.lock() = Some((source.clone(), key.clone()));
        Ok(key)
    }
}

async fn send(request: RequestBuilder, patience: Duration) -> Result<Reply, Trouble> {
    let trouble = |error: reqwest::Error| match (error.is_connect(), error.is_timeout()) {
        (true, _) => Trouble::Unasked(Error::from(error).to_string()),
        (_, true) => Trouble::Wasted(LATE.into()),
        _ => Trouble::Wasted(Error::from(error).to_string()),
    };
    let (mut response, mut body) = (request.timeout(patience).send().await.map_err(trouble)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(trouble)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_REPLY {
            return Err(Trouble::Wasted("its reply is larger than 1 MiB".into()));
        }
    }
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(Reply { status: response.status(), wait: wait(response.headers()), body })
}

/// How long the endpoint wants to be left alone.
fn wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let length = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
    length("retry-after-ms", 0.001).or_else(|| length("retry-after", 1.0)).or_else(|| {
        let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header("retry-after")?).ok()?;
        until.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_way_to_name_a_wait() {
        let of =
            |name: &str, value: &str| wait(&[(name.parse().unwrap(), value.parse().unwrap())].into_iter().collect());
        assert_eq!(of("retry-after", "7"), Some(Duration::from_secs(7)));
        assert_eq!(of("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        assert!(of("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT").unwrap() > Duration::from_secs(3600));
        for nonsense in ["-1", "NaN", "1e999", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
            assert_eq!(of("retry-after", nonsense), None);
        }
    }
}
