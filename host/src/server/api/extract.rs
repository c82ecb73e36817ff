//! Reads the parts of a request. Unlike axum's own extractors, these refuse with a problem document.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use serde::de::DeserializeOwned;

use super::problem::Problem;
use super::strict::Strict;

pub const LARGEST_BODY: usize = 4 << 20;
pub const LARGEST_OPEN_BODY: usize = 1 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Marks a request to a route that anyone may call, whose limit is [`LARGEST_OPEN_BODY`].
#[derive(Clone)]
pub struct OpenRoute;

/// JSON, whatever the content type says: `curl -d` calls it a form.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let (limit, unit) = match request.extensions().get::<OpenRoute>() {
            Some(_) => (LARGEST_OPEN_BODY >> 10, "KiB"),
            None => (LARGEST_BODY >> 20, "MiB"),
        };
        let bytes = tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state)).await.map_err(|_| {
            let detail = format!("the body did not arrive within {} s", BODY_TIMEOUT.as_secs());
            Problem::new(StatusCode::REQUEST_TIMEOUT, "stalled", detail)
        })?;
        let bytes = bytes.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, "too-large", format!("the body is larger than {limit} {unit}"))
            }
            _ => Problem::malformed(rejection.body_text()),
        })?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let json = serde_json::from_slice(bytes);
        let json = json.map_err(|error| Problem::malformed(format!("the body is not valid JSON: {error}")))?;
        serde_path_to_error::deserialize::<_, T>(Strict(json)).map_err(Problem::invalid)?;
        // Once more from the text, which alone shows a key that is given twice.
        let value = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes));
        value.map(Self).map_err(Problem::invalid)
    }
}

macro_rules! with_problems {
    ($($extractor:ident),*) => {$(
        pub struct $extractor<T>(pub T);

        impl<T: DeserializeOwned + Send, S: Sync + Send> FromRequestParts<S> for $extractor<T> {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
                match extract::$extractor::from_request_parts(parts, state).await {
                    Ok(extract::$extractor(value)) => Ok(Self(value)),
                    Err(rejection) => Err(Problem::malformed(rejection.body_text())),
                }
            }
        }
    )*};
}

with_problems!(Path, Query);

/// For a route that takes no parameters, so that a `?dry_run=true` is not quietly carried out.
pub async fn refuse_query(request: Request, next: Next) -> Result<Response, Problem> {
    match form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).next() {
        Some((name, _)) => Err(Problem::malformed(format!("unknown parameter {name:?}; this route takes none"))),
        None => Ok(next.run(request).await),
    }
}
