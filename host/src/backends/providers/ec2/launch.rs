//! Makes a launch, and says no more about its outcome than is certain.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::bucket::TokenBucket;
use super::client::Client;
use super::failure::Failure;
use super::query::Affected;
use super::{describe, run_query};
use crate::model::contract::{CallError, CallResult, ErrorKind, LaunchRequest};
use crate::util::sync::lock;

pub struct Launcher {
    client: Arc<Client>,
    instances: TokenBucket,
    lag: Duration,
    /// By token, when an attempt was last sent that EC2 has not refused, until its instances must be visible.
    unconfirmed: Mutex<BTreeMap<String, Instant>>,
}

impl Launcher {
    pub fn new(client: Arc<Client>, lag: Duration) -> Self {
        let instances = TokenBucket::new("instances launched", run_query::MAX_INSTANCES, 2);
        Self { client, instances, lag, unconfirmed: Mutex::default() }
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
        lock(&self.unconfirmed).insert(token.clone(), Instant::now());

        let failure = match self.client.call(&query).await.map(Affected::ids) {
            Ok(ids) if ids.is_empty() => return Err(CallError::unknown("RunInstances named no instance")),
            Ok(ids) => {
                self.instances.refund(cost.saturating_sub(ids.len() as u32));
                return Ok(ids);
            }
            Err(failure) => failure,
        };
        if failure.error.kind != ErrorKind::Unknown {
            self.instances.refund(cost);
            let mut unconfirmed = lock(&self.unconfirmed);
            match earlier {
                Some(sent) => unconfirmed.insert(token.clone(), sent),
                None => unconfirmed.remove(token),
            };
        }
        if failure.error.kind == ErrorKind::NoCapacity || failure.is_token_reused() {
            return self.find_launched(failure, &request, earlier.is_some()).await;
        }
        Err(failure.error)
    }

    fn earlier_attempt(&self, token: &str) -> Option<Instant> {
        let mut unconfirmed = lock(&self.unconfirmed);
        unconfirmed.retain(|_, sent| sent.elapsed() < self.lag);
        unconfirmed.get(token).copied()
    }

    /// A refusal speaks for one attempt. An earlier one, perhaps by an earlier server, may have launched.
    async fn find_launched(
        &self,
        failure: Failure,
        request: &LaunchRequest,
        in_doubt: bool,
    ) -> CallResult<Vec<String>> {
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
