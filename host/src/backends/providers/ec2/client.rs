//! Signs and sends one request, within the rate for its action.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use backon::{ExponentialBuilder, Retryable};
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, RequestSigner, SharedConfig};
use reqsign_core::{Context, Signer};
use reqwest::{StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::bucket::TokenBucket;
use super::config::Config;
use super::credentials::sha256_hex;
use super::failure::Failure;
use super::query::{Action, Query};
use crate::model::contract::{CallError, CallResult, ErrorKind};
use crate::util::sync::lock;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// Giving up on a launch leaves it in doubt, so that is left to `call_timeout`.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub struct Client {
    pub region: String,
    endpoint: Option<Url>,
    http: reqwest::Client,
    context: Context,
    /// Holds the credentials between requests.
    signer: Mutex<Signer<Credential>>,
    launches: TokenBucket,
    terminations: TokenBucket,
    reads: TokenBucket,
}

impl Client {
    pub async fn new(context: Context, config: &Config) -> Result<Self> {
        let (mut shared, mut chain) = (SharedConfig::new(), DefaultCredentialProvider::builder());
        if let Some(name) = &config.aws_profile {
            // As with the AWS CLI's --profile, keys in the environment do not override a profile that is named.
            (shared, chain) = (shared.with_profile(name), chain.with_profile(name).no_env().no_ecs().no_imds());
        }
        let profile = shared.load(&context).await.map_err(|error| anyhow!("cannot read AWS's settings: {error}"))?;
        let region = config.region.as_deref().or(profile.region());
        let region = region.context("the ec2 provider needs a region: set `region` under [provider], or AWS_REGION")?;
        ensure!(
            !region.is_empty() && region.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-'),
            "{region:?} is not a region, such as \"us-east-1\""
        );
        let endpoint = config.endpoint.as_deref().or(profile.endpoint_url()).map(parse_endpoint).transpose()?;
        let is_plain = endpoint.as_ref().is_some_and(|url| url.scheme() == "http");
        let http = if is_plain { crate::util::http::direct_client() } else { crate::util::http::client() };
        let http = http.connect_timeout(CONNECT_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            region: region.to_owned(),
            endpoint,
            http: http.user_agent(concat!("berth/", env!("CARGO_PKG_VERSION"))).build()?,
            signer: Mutex::new(Signer::new(context.clone(), chain.build(), RequestSigner::new("ec2", region))),
            context,
            launches: TokenBucket::new("RunInstances calls", 5, 2),
            terminations: TokenBucket::new("TerminateInstances calls", 100, 5),
            reads: TokenBucket::new("Describe calls", 100, 20),
        })
    }

    /// Differs between any two places whose answers may differ.
    pub fn cache_scope(&self) -> String {
        format!("{} at {}", self.region, self.url("ec2", &self.region))
    }

    /// Tells one set of credentials from another, and gives neither away.
    pub async fn credentials_fingerprint(&self) -> CallResult<String> {
        Ok(sha256_hex(self.credential().await?.access_key_id.as_bytes()))
    }

    /// It never repeats a request, since only the manager knows whether that is safe.
    pub async fn call<T: DeserializeOwned>(&self, query: &Query) -> Result<T, Failure> {
        let action = query.action;
        let (bucket, timeout) = match action {
            Action::RunInstances => (Some(&self.launches), LAUNCH_TIMEOUT),
            Action::TerminateInstances => (Some(&self.terminations), REPLY_TIMEOUT),
            Action::ReceiveMessage | Action::DeleteMessage => (None, REPLY_TIMEOUT),
            _ => (Some(&self.reads), REPLY_TIMEOUT),
        };
        if let Some(bucket) = bucket {
            bucket.take(1).await?;
        }
        let form = [("content-type", "application/x-www-form-urlencoded; charset=utf-8")];
        let request = self.sign(action.service().0, &self.region, &form, query.encode()).await?;
        let (status, body) = self.send(&format!("{action:?}"), request, timeout).await?;
        if !status.is_success() {
            let failure = Failure::of_reply(action, status.as_u16(), &body);
            if failure.is_credential_error() {
                self.invalidate_credentials();
            }
            return Err(failure);
        }
        quick_xml::de::from_str(&body)
            .map_err(|error| CallError::unknown(format!("the reply to {action:?} is malformed: {error}")).into())
    }

    /// For the start, when no manager runs yet that would repeat a throttled call.
    pub async fn call_with_retry<T: DeserializeOwned>(&self, query: &Query) -> Result<T> {
        const BACKOFF: ExponentialBuilder =
            ExponentialBuilder::new().with_min_delay(Duration::from_secs(1)).with_max_times(4);
        let reply = (|| self.call(query))
            .retry(BACKOFF)
            .when(|failure| failure.error.kind == ErrorKind::Throttled)
            .adjust(|failure, delay| Some(delay?.max(Duration::from_millis(failure.error.retry_after))));
        reply.await.map_err(|failure| anyhow!(failure.error.message))
    }

    /// For the services that speak JSON. `target` is the API's name, a dot, and the action.
    pub async fn call_json(&self, service: &str, region: &str, target: &str, body: &Value) -> Result<Value> {
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target)];
        let sent = async {
            self.send(target, self.sign(service, region, &headers, body.to_string()).await?, REPLY_TIMEOUT).await
        };
        let (status, body) = sent.await.map_err(|error| anyhow!(error.message))?;
        let reply: Value = serde_json::from_str(&body).unwrap_or_default();
        // Its message may quote the request.
        ensure!(status.is_success(), "{target} failed with {}", reply["__type"].as_str().unwrap_or(status.as_str()));
        Ok(reply)
    }

    /// The address that this machine reaches AWS from. Nothing is sent.
    pub async fn own_address(&self) -> Result<IpAddr> {
        let url: Url = self.url("ec2", &self.region).parse()?;
        let socket = tokio::net::UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?;
        socket.connect((url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443))).await?;
        Ok(socket.local_addr()?.ip())
    }

    async fn send(
        &self,
        action: &str,
        mut request: reqwest::Request,
        timeout: Duration,
    ) -> CallResult<(StatusCode, String)> {
        *request.timeout_mut() = Some(timeout);
        let exchange = async {
            let response = self.http.execute(request).await?;
            anyhow::Ok((response.status(), response.text().await?))
        };
        exchange.await.map_err(|error| CallError::unknown(format!("{action} got no answer: {error:#}")))
    }

    async fn sign(
        &self,
        service: &str,
        region: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> CallResult<reqwest::Request> {
        let credential = self.credential().await?;
        let signer = lock(&self.signer).clone().with_request_signer(RequestSigner::new(service, region));
        let signing = async {
            let request = http::Request::post(self.url(service, region));
            let request = headers
                .iter()
                .fold(request, |request, (name, value)| request.header(*name, *value))
                // Without this the signer leaves the body unsigned, which only S3 accepts.
                .header("x-amz-content-sha256", sha256_hex(body.as_bytes()));
            let (mut head, body) = request.body(body)?.into_parts();
            signer.sign_with_credential(&mut head, &credential, None).await?;
            anyhow::Ok(http::Request::from_parts(head, body).try_into()?)
        };
        signing.await.map_err(|error| CallError::unknown(format!("cannot sign a request to AWS: {error}")))
    }

    async fn credential(&self) -> CallResult<Credential> {
        let signer = lock(&self.signer).clone();
        // A credential_process can hang.
        let cause = match tokio::time::timeout(REPLY_TIMEOUT, signer.credential_for(None)).await {
            Ok(Ok(credential)) => return Ok(credential),
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        Err(CallError::unknown(format!(
            "found no AWS credentials ({cause}); give this machine an IAM role, log in with the AWS CLI, \
             or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )))
    }

    /// Keys from a file carry no expiry, so only a refusal shows that the file is worth reading again.
    fn invalidate_credentials(&self) {
        let mut signer = lock(&self.signer);
        *signer = signer.clone().with_context(self.context.clone());
    }

    fn url(&self, service: &str, region: &str) -> String {
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let host = if service == "pricing" { "api.pricing" } else { service };
        self.endpoint.as_ref().map_or_else(|| format!("https://{host}.{region}.{domain}/"), Url::to_string)
    }
}

fn parse_endpoint(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("the ec2 endpoint must be a URL, such as \"http://127.0.0.1:5000\"")?;
    ensure!(url.username().is_empty() && url.password().is_none(), "the ec2 endpoint must hold no user or password");
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = crate::util::http::loopback_address(host).is_some();
    ensure!(url.scheme() == "https" || is_loopback, "the ec2 endpoint {url} is beyond loopback, so it must use https");
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for text in ["http://127.0.0.1:5000", "http://[::1]:5000", "http://localhost", "https://ec2.example"] {
            assert!(parse_endpoint(text).is_ok(), "{text}");
        }
        for (text, cause) in
            [("http://ec2.example", "https"), ("localhost:5000", "a URL"), ("https://me:hush@ec2.example", "password")]
        {
            let error = parse_endpoint(text).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hush"), "{error}");
        }
    }
}
