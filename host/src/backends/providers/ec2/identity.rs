//! Which account the credentials belong to.

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::client::Client;
use super::query::{Action, Query};
use crate::model::contract::CallResult;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    get_caller_identity_result: Caller,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Caller {
    account: String,
}

#[derive(Serialize, Deserialize)]
struct Known {
    credentials: String,
    account: String,
}

/// A key never moves to another account, so STS is asked only about a key other than the last.
pub async fn account(client: &Client, cache: &Cache) -> CallResult<String> {
    let credentials = client.credentials_fingerprint().await?;
    if let Some(known) = cache.get::<Known>("account").filter(|known| known.credentials == credentials) {
        return Ok(known.account);
    }
    let reply: Reply = client.call(&Query::new(Action::GetCallerIdentity)).await?;
    let known = Known { credentials, account: reply.get_caller_identity_result.account };
    cache.put("account", &known);
    Ok(known.account)
}
