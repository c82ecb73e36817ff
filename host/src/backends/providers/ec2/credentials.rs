//! What AWS's credential chain needs from its surroundings: files, HTTP, commands and hashes.

use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, OsEnv, Result};
use ring::{digest, hmac};

/// Off EC2, the metadata address often swallows packets, and the chain should soon get past it.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const SERVICE_TIMEOUT: Duration = Duration::from_secs(20);

pub fn this_machine() -> Context {
    with_hashes().with_env(OsEnv).with_file_read(Machine).with_http_send(Machine).with_command_execute(Machine)
}

/// It can sign, and can reach nothing.
pub fn with_hashes() -> Context {
    Context::new().with_crypto(Ring)
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

#[derive(Debug)]
struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(tokio::fs::read(path).await?)
    }
}

impl HttpSend for Machine {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        // Plain HTTP is for the metadata services, whose answers no proxy should see.
        let client = match request.uri().scheme_str() {
            Some("http") => crate::util::http::direct_client().timeout(METADATA_TIMEOUT),
            _ => crate::util::http::client().timeout(SERVICE_TIMEOUT),
        };
        let exchange = async {
            let client = client.redirect(reqwest::redirect::Policy::none()).build()?;
            let reply = client.execute(request.try_into()?).await?;
            let (status, headers) = (reply.status(), reply.headers().clone());
            let mut response = http::Response::new(reply.bytes().await?);
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Ok(response)
        };
        // The URL can hold a web identity token.
        exchange.await.map_err(|error: reqwest::Error| Error::unexpected(error.without_url().to_string()))
    }
}

impl CommandExecute for Machine {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        let output = command.args(args).stdin(Stdio::null()).kill_on_drop(true).output().await?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

/// The library that TLS already uses.
#[derive(Debug)]
struct Ring;

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        to_array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        to_array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn to_array<const BYTES: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; BYTES]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}
