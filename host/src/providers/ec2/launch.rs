//! Makes a launch, and says no more about its outcome than is certain.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::bucket::Bucket;
use super::client::Client;
use super::failure::Failure;
use super::query::Affected;
use super::{describe, run_query};
use crate::contract::{CallError, CallResult, ErrorKind, LaunchRequest};
use crate::lock;

pub struct Launcher {
    client: Arc<Client>,
    instances: Bucket,
    lag: Duration,
    /// By token, when an attempt was last sent that EC2 has not refused, until its instances must be visible.
    unrefused: Mutex<BTreeMap<String, Instant>>,
}

impl Launcher {
    pub fn new(client: Arc<Client>, lag: Duration) -> Self {
        let instances = Bucket::new("instances launched", run_query::MOST_INSTANCES, 2);
        Self { client, instances, lag, unrefused: Mutex::default() }
    }

    pub async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        let query = run_query::build(&request)
            .map_err(|error| CallError::fatal(format!("the launch request is not one for ec2: {error:#}")))?;
        let (token, count) = (&request.token, run_query::count_of(&request));

        let earlier = self.earlier_attempt(token);
        // An earlier attempt has paid for these instances.
        let cost = if earlier.is_some() { 0 } else { count };
        self.instances.take(cost).await?;
        // Before it is sent, since the call can be dropped at any point.
        lock(&self.unrefused).insert(token.clone(), Instant::now());

        let failure = match self.client.call(&query).await.map(Affected::ids) {
            Ok(ids) if ids.is_empty() => return Err(CallError::unknown("RunInstances named no instance")),
            Ok(ids) => {
                self.instances.give_back(cost.saturating_sub(ids.len() as u32));
                return Ok(ids);
            }
            Err(failure) => failure,
        };
        if failure.error.kind != ErrorKind::Unknown {
            self.instances.give_back(cost);
            let mut unrefused = lock(&self.unrefused);
            match earlier {
                Some(sent) => unrefused.insert(token.clone(), sent),
                None => unrefused.remove(token),
            };
        }
        if failure.error.kind == ErrorKind::NoCapacity || failure.says_token_was_used() {
            return self.look_behind(failure, &request, earlier.is_some()).await;
        }
        Err(failure.error)
    }

    fn earlier_attempt(&self, token: &str) -> Option<Instant> {
        let mut unrefused = lock(&self.unrefused);
        unrefused.retain(|_, sent| sent.elapsed() < self.lag);
        unrefused.get(token).copied()
    }

    /// A refusal speaks for one attempt. An earlier one, perhaps by an earlier server, may have launched.
    async fn look_behind(&self, failure: Failure, request: &LaunchRequest, in_doubt: bool) -> CallResult<Vec<String>> {
        let unsure = || CallError::unknown(format!("{}; an earlier attempt may have launched", failure.error.message));
        let found = describe::launched_under(&self.client, &request.token).await.map_err(|_| unsure())?;
        let mut ids: Vec<_> = found.into_iter().map(|instance| instance.instance_id).collect();
        ids.sort();
        if ids.len() == run_query::count_of(request) as usize {
            Ok(ids)
        } else if ids.is_empty() && !in_doubt {
            Err(failure.error)
        } else {
            // A short answer would be final, and this one may only lag. Listings adopt what there is.
            Err(unsure())
        }
    }
}
