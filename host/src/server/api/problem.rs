//! Errors, as RFC 9457 problem documents.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::manager::access::RateLimited;
use crate::model::contract::Refusal;
use crate::model::error::Unanswered;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// Each status that a route can refuse with, and its codes.
pub const MEANINGS: [(u16, &str); 15] = [
    (400, "`malformed`: the body is not JSON, or a parameter is wrong or unknown."),
    (401, "`unauthorized`: no token, or a wrong or revoked one."),
    (403, "`forbidden`: beyond the token's role, or its tenant's grants."),
    (404, "`not-found`: there is no such thing, or it is another tenant's."),
    (408, "`stalled`: the rest of the request has not come."),
    (409, "`stopping`, `template-changed`, `in-use`, `limit`, `conflict` or `not-static`: not as things stand."),
    (413, "`too-large`: the body is over the limit."),
    (422, "`invalid` or `never-fits`: repeating it will not help."),
    (429, "`too-many-requests`: the tenant is over its limits."),
    (500, "`internal`: a fault in the server."),
    (501, "`unsupported`: the runtime cannot do this."),
    (502, "`unreachable`: the instance or its runtime has failed to answer."),
    (503, "`unavailable`: the server is overloaded or cannot store. A change may or may not be stored: repeat it."),
    (504, "`unreachable`: the instance or its runtime has not answered in time."),
    (507, "`no-space`: the upload does not fit on the server."),
];

/// An error, as RFC 9457 has it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct Document {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// Tells apart problems that share a status. More may be added.
    code: String,
    /// Names the cause, for a person to read.
    detail: String,
}

#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    /// Tells apart problems that share a status.
    code: String,
    detail: String,
    /// In seconds.
    retry_after: Option<u64>,
    /// An object with further members of the document.
    members: Option<Box<Value>>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, detail: impl ToString) -> Self {
        let retry_after = (status == StatusCode::SERVICE_UNAVAILABLE).then_some(1);
        Self { status, code: code.to_owned(), detail: detail.to_string(), retry_after, members: None }
    }

    pub fn with(self, members: Value) -> Self {
        Self { members: Some(members.into()), ..self }
    }

    pub fn into_parts(self) -> (StatusCode, String) {
        (self.status, self.detail)
    }

    /// For a person's browser.
    pub fn into_text(self) -> Response {
        (self.status, format!("berth: {}\n", self.detail)).into_response()
    }

    pub fn malformed(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", detail)
    }

    pub fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", detail)
    }

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", detail)
    }

    pub fn internal(detail: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", format!("{detail:#}"))
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { code, message }: Refusal) -> Self {
        let status = match code.as_str() {
            "forbidden" => StatusCode::FORBIDDEN,
            "not-found" => StatusCode::NOT_FOUND,
            "stopping" | "template-changed" | "in-use" | "limit" => StatusCode::CONFLICT,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, &code, message)
    }
}

impl From<RateLimited> for Problem {
    fn from(RateLimited { message, retry_after }: RateLimited) -> Self {
        let seconds = retry_after.as_secs_f64().ceil() as u64;
        let detail = format!("{message}; try again in {seconds} s");
        Self { retry_after: Some(seconds), ..Self::new(StatusCode::TOO_MANY_REQUESTS, "too-many-requests", detail) }
    }
}

impl From<Unanswered> for Problem {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Trapped(cause) => Self::internal(format!("{cause}; the request changed nothing")),
            Unanswered::Unavailable(cause) => Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", cause),
        }
    }
}

impl From<crate::model::error::Error> for Problem {
    fn from(error: crate::model::error::Error) -> Self {
        match error {
            crate::model::error::Error::Refused(refusal) => refusal.into(),
            crate::model::error::Error::Unanswered(unanswered) => unanswered.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, code, detail, retry_after, members } = self;
        let title = status.canonical_reason().unwrap_or_default();
        let mut body = json!(Document { r#type: "about:blank", title, status: status.as_u16(), code, detail });
        if let (Value::Object(body), Some(Value::Object(members))) = (&mut body, members.map(|members| *members)) {
            body.extend(members);
        }
        let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], body.to_string()).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.headers_mut().extend(retry_after.map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))));
        response
    }
}
