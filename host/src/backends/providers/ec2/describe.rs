//! DescribeInstances: always filtered, and read to its last page or not at all.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::client::Client;
use super::query::{Action, Items, Query};
use super::tags::{OWNER_TAG, TOKEN_TAG};
use crate::model::contract::{CallError, CallResult};

/// EC2 takes no more in one call.
pub const MAX_FILTER_VALUES: usize = 200;
const PAGE_SIZE: u32 = 1000;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub instance_id: String,
    pub private_ip_address: Option<String>,
    instance_state: State,
    state_reason: Option<Reason>,
    #[serde(default)]
    tag_set: Items<Tag>,
}

#[derive(Clone, Debug, Deserialize)]
struct State {
    name: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Reason {
    #[serde(default)]
    message: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

impl Instance {
    pub fn state(&self) -> &str {
        &self.instance_state.name
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state(), "shutting-down" | "terminated")
    }

    /// Why it is in its state, such as a spot interruption or a volume that could not be made.
    pub fn reason(&self) -> Option<&str> {
        self.state_reason.as_ref().map(|reason| reason.message.as_str()).filter(|message| !message.is_empty())
    }

    /// Its state and why, as a sentence.
    pub fn fate(&self) -> String {
        format!("EC2 says {} is {}: {}", self.instance_id, self.state(), self.reason().unwrap_or("no reason"))
    }

    /// Whether EC2 has ended it for want of capacity or quota. A reason begins with its code.
    pub fn was_withdrawn(&self) -> bool {
        const CODES: [&str; 4] = [
            "Server.InsufficientInstanceCapacity",
            "Server.SpotInstanceTermination",
            "Server.SpotInstanceShutdown",
            "Client.VolumeLimitExceeded",
        ];
        self.reason().is_some_and(|reason| CODES.iter().any(|code| reason.starts_with(code)))
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tag_set.item.iter().find(|tag| tag.key == key).map(|tag| tag.value.as_str())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    /// Required, so that some other server's 200 is not read as an empty fleet.
    reservation_set: Items<Reservation>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reservation {
    instances_set: Items<Instance>,
}

/// Also those that have lately ended. A stopped instance is still there: its volumes are billed, and somebody has to end it.
pub async fn owned_by(client: &Client, owner: &str) -> CallResult<Vec<Instance>> {
    let mut instances = all_pages(client, tagged(OWNER_TAG, owner)).await?;
    // What is listed may be ended, so this does not rest on the filter alone.
    instances.retain(|instance| instance.tag(OWNER_TAG) == Some(owner));
    Ok(instances)
}

/// In any state.
pub async fn launched_under(client: &Client, token: &str) -> CallResult<Vec<Instance>> {
    all_pages(client, tagged(TOKEN_TAG, token)).await
}

/// Through a filter, because with `InstanceId` one unknown id would fail the call for all.
pub async fn with_ids(client: &Client, ids: &[String]) -> CallResult<Vec<Instance>> {
    all_pages(client, Query::new(Action::DescribeInstances).filter(1, "instance-id", ids)).await
}

fn tagged(key: &str, value: &str) -> Query {
    Query::new(Action::DescribeInstances).filter(1, &format!("tag:{key}"), &[value])
}

async fn all_pages(client: &Client, query: Query) -> CallResult<Vec<Instance>> {
    let query = query.set("MaxResults", PAGE_SIZE);
    let (mut instances, mut next, mut followed) = (Vec::new(), None, BTreeSet::new());
    loop {
        let page: Page = client.call(&query.clone().set_some("NextToken", next)).await?;
        instances.extend(page.reservation_set.item.into_iter().flat_map(|reservation| reservation.instances_set.item));
        next = match page.next_token.filter(|token| !token.is_empty()) {
            None => return Ok(instances),
            Some(token) if followed.insert(token.clone()) => Some(token),
            Some(_) => return Err(CallError::unknown("the pages of DescribeInstances go round in a circle")),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_listings() {
        let seed = "<R><reservationSet><item><instancesSet><item>\n<instanceId>i-1</instanceId>\n\
            <instanceState><name>running</name></instanceState>\n<stateReason><message>m</message></stateReason>\n\
            <tagSet><item><key>k</key><value>a &amp; &#98;</value></item></tagSet>\n\
            </item></instancesSet></item></reservationSet>\n<nextToken>2</nextToken></R>";
        crate::util::fuzz::fuzz(&[seed], |text| {
            let is_read = quick_xml::de::from_str::<Page>(text).is_ok();
            // Or a broken answer would say that the fleet is gone.
            assert!(!is_read || text.contains("reservationSet"));
            is_read
        });
    }
}
