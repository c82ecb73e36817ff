//! Fetches one of a container's pages for a client.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, Method, Request, Response, StatusCode, header};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use regex::bytes::{Captures, Regex};
use tokio::io::DuplexStream;

use crate::manager::pages::Source;
use crate::server::api::problem::Problem;
use crate::spark::pages::PORT;
use crate::spark::rest;

/// A history server reads a whole log before its first answer.
const TIMEOUT: Duration = Duration::from_secs(300);

/// A job can make its driver answer anything, so no other header is passed on.
const ANSWER_HEADERS: [HeaderName; 4] =
    [header::CONTENT_TYPE, header::CONTENT_DISPOSITION, header::CACHE_CONTROL, header::LOCATION];

static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?-u)http://([0-9A-Za-z.-]+:[0-9]+)").expect("it is valid"));

pub fn unreachable(error: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, "unreachable", format!("cannot read Spark's page: {error:#}"))
}

/// `target` is a path and a query.
pub async fn fetch(
    source: &Source,
    method: Method,
    target: &str,
    headers: HeaderMap,
) -> Result<Response<Body>, Problem> {
    let (address, port) =
        source.endpoint.socket(PORT).ok_or_else(|| Problem::not_found("that container has no pages"))?;
    let url = format!("http://{address}:{port}/{}", target.trim_start_matches('/'));
    let request = rest::request(method, &url, source.token.as_deref()).map_err(unreachable)?;
    let answer = request
        .headers(headers)
        .timeout(TIMEOUT)
        .send()
        .await
        .map_err(|error| unreachable(anyhow::Error::from(error)))?;
    let mut answer = Response::from(answer).map(Body::new);
    let kept = ANSWER_HEADERS.into_iter().filter_map(|name| Some((name.clone(), answer.headers().get(name)?.clone())));
    *answer.headers_mut() = kept.collect();
    Ok(answer)
}

/// Makes the links to `neighbours` lead through `base`, and leaves all others as they are.
pub fn relink(text: &[u8], base: &str, neighbours: &HashMap<String, String>) -> Vec<u8> {
    let through = |link: &Captures| match neighbours.get(&*String::from_utf8_lossy(&link[1])) {
        Some(container) => format!("{base}{container}").into_bytes(),
        None => link[0].to_vec(),
    };
    LINK.replace_all(text, through).into_owned()
}

/// A tunnel's far end that shows the pages' token for its client, who has shown Berth's.
pub fn with_token(source: Source) -> DuplexStream {
    let ((near, far), source) = (tokio::io::duplex(64 << 10), Arc::new(source));
    let answer = service_fn(move |request: Request<Incoming>| {
        let source = source.clone();
        async move {
            let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
            // Redirects are made from it.
            let host = request.headers().get(header::HOST).map(|host| (header::HOST, host.clone()));
            let answer = fetch(&source, request.method().clone(), target, host.into_iter().collect()).await;
            Ok::<_, Infallible>(answer.into_response())
        }
    });
    tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(far), answer));
    near
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_to_the_clusters_own_pages_change() {
        let neighbours = [("10.0.0.1:4040".to_owned(), "etl-3".to_owned())].into();
        let page = b"<a href=\"http://10.0.0.1:4040/jobs\">\xff http://10.0.0.1:40400 http://minio:9000";
        assert_eq!(
            relink(page, "/s/", &neighbours),
            b"<a href=\"/s/etl-3/jobs\">\xff http://10.0.0.1:40400 http://minio:9000"
        );
    }
}
