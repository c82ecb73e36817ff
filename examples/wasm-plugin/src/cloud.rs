//! Calls to the cloud's JSON API, with its failures sorted into Berth's kinds.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::berth::plugin::types::{CallError, ErrorKind};
use crate::http::{self, Method, Response};
use crate::{CallResult, failure};

#[derive(Default, Deserialize)]
struct Problem {
    code: String,
    message: String,
}

pub fn get<T: DeserializeOwned>(path: &str) -> CallResult<T> {
    call(&Method::Get, path, "")
}

pub fn post<T: DeserializeOwned>(path: &str, body: &Value) -> CallResult<T> {
    call(&Method::Post, path, &body.to_string())
}

pub fn put(path: &str, body: &Value) -> CallResult<()> {
    call::<Value>(&Method::Put, path, &body.to_string()).map(drop)
}

pub fn delete(path: &str) -> CallResult<()> {
    call::<Value>(&Method::Delete, path, "").map(drop)
}

fn call<T: DeserializeOwned>(method: &Method, path: &str, body: &str) -> CallResult<T> {
    crate::report_panics();
    let url = format!("{}{path}", variable("CLOUD_URL")?.trim_end_matches('/'));
    let authorization = format!("Bearer {}", variable("CLOUD_KEY")?);
    let headers = [("authorization", authorization.as_str()), ("content-type", "application/json")];
    // Without a reply that we can read, there is no telling whether the cloud acted.
    let response = http::send(method, &url, &headers, body.as_bytes())
        .map_err(|error| failure(ErrorKind::Unknown, format!("cannot reach the cloud at CLOUD_URL: {error}")))?;
    if !(200..300).contains(&response.status) {
        return Err(classify(&response));
    }
    serde_json::from_slice(&response.body)
        .map_err(|error| failure(ErrorKind::Unknown, format!("the cloud's reply is malformed: {error}")))
}

fn classify(response: &Response) -> CallError {
    let Problem { code, message } = serde_json::from_slice(&response.body).unwrap_or_default();
    // By code, not by status: a proxy's 404 does not mean that an instance is gone.
    let kind = match code.as_str() {
        "slow_down" => ErrorKind::Throttled(response.retry_after_seconds.unwrap_or(1).saturating_mul(1000)),
        "sold_out" => ErrorKind::NoCapacity,
        "no_such_instance" => ErrorKind::NotFound,
        "bad_key" | "invalid" => ErrorKind::Fatal,
        _ => ErrorKind::Unknown,
    };
    failure(kind, format!("the cloud answered {} {message}", response.status).trim_end())
}

fn variable(name: &str) -> CallResult<String> {
    let found = wasip2::cli::environment::get_environment().into_iter().find(|(key, _)| key == name);
    let missing = || failure(ErrorKind::Fatal, format!("{name} is not set; grant it with `env` or `secret_env`"));
    found.map(|(_, value)| value).ok_or_else(missing)
}
