//! A blocking HTTP client on `wasi:http`. Blocking holds up only this call: Berth runs others meanwhile.

use std::error::Error;
use std::io::Read;

use wasip2::http::outgoing_handler;
pub use wasip2::http::types::Method;
use wasip2::http::types::{ErrorCode, Fields, IncomingResponse, OutgoingBody, OutgoingRequest, Scheme};

/// The most that WASI takes in one blocking write.
const WRITE_SIZE: usize = 4096;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Response {
    pub status: u16,
    pub retry_after_seconds: Option<u64>,
    pub body: Vec<u8>,
}

pub fn send(method: &Method, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Response> {
    let fields = Fields::new();
    for (name, value) in headers {
        fields.append(name, value.as_bytes())?;
    }
    fields.append("content-length", body.len().to_string().as_bytes())?;
    let request = OutgoingRequest::new(fields);
    aim(&request, method, url).map_err(|()| "the URL is not valid")?;

    let outgoing = request.body().map_err(|()| "the request has no body")?;
    let pending = outgoing_handler::handle(request, None).map_err(explain)?;
    let written = write_body(outgoing, body);
    pending.subscribe().block();
    // If both failed, the response says why.
    let response = pending.get().and_then(|taken| taken.ok()).ok_or("there is no response")?.map_err(explain)?;
    written?;
    read_response(&response)
}

/// Makes text safe as one segment of a path, or as one value in a query.
pub fn escape(text: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(escape_byte).collect()
}

fn aim(request: &OutgoingRequest, method: &Method, url: &str) -> std::result::Result<(), ()> {
    let (scheme, rest) = match url.split_once("://") {
        Some(("http", rest)) => (Scheme::Http, rest),
        Some(("https", rest)) => (Scheme::Https, rest),
        _ => return Err(()),
    };
    let (authority, path) = rest.split_at(rest.find('/').ok_or(())?);
    request.set_method(method)?;
    request.set_scheme(Some(&scheme))?;
    request.set_authority(Some(authority))?;
    request.set_path_with_query(Some(path))
}

fn write_body(outgoing: OutgoingBody, body: &[u8]) -> Result<()> {
    let stream = outgoing.write().map_err(|()| "the request's body is taken")?;
    for part in body.chunks(WRITE_SIZE) {
        stream.blocking_write_and_flush(part)?;
    }
    // WASI traps if a body ends before its stream.
    drop(stream);
    Ok(OutgoingBody::finish(outgoing, None)?)
}

fn read_response(response: &IncomingResponse) -> Result<Response> {
    let retry_after = response.headers().get("retry-after");
    let retry_after_seconds = retry_after.first().and_then(|value| str::from_utf8(value).ok()?.parse().ok());
    let incoming = response.consume().map_err(|()| "the response's body is taken")?;
    let mut body = Vec::new();
    incoming.stream().map_err(|()| "the response's stream is taken")?.read_to_end(&mut body)?;
    Ok(Response { status: response.status(), retry_after_seconds, body })
}

fn explain(code: ErrorCode) -> String {
    match code {
        ErrorCode::InternalError(Some(message)) => message,
        other => other.to_string(),
    }
}
