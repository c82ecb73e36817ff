//! The provider's interfaces.

use serde::Deserialize;
use serde_json::json;

use crate::berth::plugin::types::ErrorKind;
use crate::exports::berth::plugin::identity;
use crate::exports::berth::plugin::provider::{self, BootState, Description, LaunchRequest, ListedInstance};
use crate::http::escape;
use crate::{CallResult, Plugin, cloud, refuse_extensions, to_object};

#[derive(Deserialize)]
struct Instance {
    id: String,
    token: String,
    state: String,
    address: Option<String>,
}

#[derive(Deserialize)]
struct Account {
    id: String,
    region: String,
}

impl provider::Guest for Plugin {
    fn launch(request: LaunchRequest) -> CallResult<Vec<String>> {
        refuse_extensions(&request.extensions)?;
        let order = json!({
            "token": request.token,
            "owner": request.owner,
            "type": request.instance_type,
            "count": request.count,
            "parameters": to_object(request.parameters),
        });
        cloud::post("/instances", &order)
    }

    fn describe(ids: Vec<String>) -> CallResult<Vec<Description>> {
        let instances: Vec<Instance> = cloud::post("/descriptions", &json!({"ids": ids}))?;
        let describe = |instance: Instance| {
            let state = match (instance.state.as_str(), instance.address) {
                ("running", Some(address)) => BootState::Ready(address),
                ("broken", _) => BootState::Failed("the cloud reports it as broken".to_owned()),
                ("terminated", _) => BootState::Gone,
                _ => BootState::Booting,
            };
            Description { id: instance.id, state, extensions: Vec::new() }
        };
        Ok(instances.into_iter().map(describe).collect())
    }

    fn terminate(id: String) -> CallResult<()> {
        match cloud::delete(&format!("/instances/{}", escape(&id))) {
            Err(error) if matches!(error.kind, ErrorKind::NotFound) => Ok(()),
            outcome => outcome,
        }
    }

    fn list_instances(owner: String) -> CallResult<Vec<ListedInstance>> {
        let instances: Vec<Instance> = cloud::get(&format!("/instances?owner={}", escape(&owner)))?;
        let alive = instances.into_iter().filter(|instance| instance.state != "terminated");
        Ok(alive.map(|Instance { id, token, .. }| ListedInstance { id, token, extensions: Vec::new() }).collect())
    }
}

impl identity::Guest for Plugin {
    fn identify() -> CallResult<String> {
        cloud::get("/account").map(|Account { id, region }| format!("example-cloud/{id}/{region}"))
    }
}
