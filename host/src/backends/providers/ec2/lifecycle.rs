//! An instance after its launch: waiting for it to run, and ending it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::batch::Batcher;
use super::bucket::TokenBucket;
use super::client::Client;
use super::describe::{self, Instance, MAX_FILTER_VALUES};
use super::lag::Lag;
use super::query::{Action, Affected, Query};
use super::tags::OWNER_TAG;
use crate::model::contract::{CallError, CallResult, ErrorKind};
use crate::util::sync::lock;

const POLL_EVERY: Duration = Duration::from_secs(2);

pub struct Lifecycle {
    describes: Batcher<Option<Instance>>,
    terminations: Batcher<()>,
    lag: Mutex<Lag>,
    /// Whom we have launched or listed for. Nobody else's instance is terminated.
    owners: Mutex<BTreeSet<String>>,
    started: Instant,
}

enum Lookup {
    Seen(Instance),
    NotYet,
    Gone,
}

impl Lifecycle {
    pub fn start(client: Arc<Client>, lag: Duration) -> Self {
        let (reader, bucket) = (client.clone(), Arc::new(TokenBucket::new("instances terminated", 1000, 20)));
        let started = Instant::now();
        Self {
            describes: Batcher::start(MAX_FILTER_VALUES, move |ids| describe_all(reader.clone(), ids)),
            terminations: Batcher::start(MAX_FILTER_VALUES, move |ids| {
                terminate_all(client.clone(), bucket.clone(), ids)
            }),
            lag: Mutex::new(Lag::new(lag, started)),
            owners: Mutex::default(),
            started,
        }
    }

    pub fn add_owner(&self, owner: &str) {
        lock(&self.owners).insert(owner.to_owned());
    }

    pub fn expect_new_instances(&self) {
        lock(&self.lag).note_launch(Instant::now());
    }

    /// Answers with the private address, the only one that the instance itself can listen on.
    pub async fn await_running(&self, id: &str) -> CallResult<String> {
        let gone = |cause| Err(CallError::new(ErrorKind::NotFound, cause));
        loop {
            match self.look_up(id).await? {
                Lookup::Gone => return gone(format!("EC2 has no instance {id}")),
                Lookup::NotYet => {}
                Lookup::Seen(instance) => match (instance.state(), &instance.private_ip_address) {
                    ("running", Some(address)) if !address.is_empty() => return Ok(address.clone()),
                    ("shutting-down" | "terminated" | "stopping" | "stopped", _) => {
                        let kind = if instance.was_withdrawn() { ErrorKind::NoCapacity } else { ErrorKind::NotFound };
                        return Err(CallError::new(kind, instance.fate()));
                    }
                    _ => {}
                },
            }
            // All who wait wake together, and so share their calls.
            let since_last_poll = self.started.elapsed().as_millis() % POLL_EVERY.as_millis();
            tokio::time::sleep(POLL_EVERY - Duration::from_millis(since_last_poll as u64)).await;
        }
    }

    pub async fn terminate(&self, id: &str) -> CallResult<()> {
        match self.look_up(id).await? {
            Lookup::Gone => Ok(()),
            Lookup::NotYet => Err(CallError::unknown(format!(
                "EC2 does not show {id}, which may be new; waiting out consistency_lag"
            ))),
            Lookup::Seen(instance) if instance.has_ended() => Ok(()),
            Lookup::Seen(instance) => {
                self.check_owner(&instance)?;
                self.terminations.call(id).await
            }
        }
    }

    fn check_owner(&self, instance: &Instance) -> CallResult<()> {
        let (id, owners) = (&instance.instance_id, lock(&self.owners));
        match instance.tag(OWNER_TAG) {
            Some(owner) if owners.contains(owner) => Ok(()),
            _ if owners.is_empty() => Err(CallError::unknown(format!("{id} is not terminated before a first listing"))),
            owner => Err(CallError::fatal(format!(
                "{id} is left alone, because its tag {OWNER_TAG} is {}; restore the tag, or terminate it yourself",
                owner.map_or_else(|| "missing".to_owned(), |owner| format!("{owner:?}"))
            ))),
        }
    }

    async fn look_up(&self, id: &str) -> CallResult<Lookup> {
        if !id.strip_prefix("i-").is_some_and(|rest| rest.bytes().all(|digit| digit.is_ascii_hexdigit())) {
            return Ok(Lookup::Gone);
        }
        let requested_at = Instant::now();
        match self.describes.call(id).await {
            Ok(Some(instance)) => Ok(Lookup::Seen(instance)),
            Ok(None) if lock(&self.lag).is_gone(id, requested_at) => Ok(Lookup::Gone),
            Ok(None) => Ok(Lookup::NotYet),
            Err(error) if error.kind == ErrorKind::Throttled => Err(error),
            // That we may not look says nothing about the instance.
            Err(error) => Err(CallError::unknown(error.message)),
        }
    }
}

async fn describe_all(client: Arc<Client>, ids: Vec<String>) -> CallResult<Vec<CallResult<Option<Instance>>>> {
    let found = describe::with_ids(&client, &ids).await?;
    let mut found: BTreeMap<_, _> = found.into_iter().map(|found| (found.instance_id.clone(), found)).collect();
    Ok(ids.iter().map(|id| Ok(found.remove(id))).collect())
}

/// One protected or unknown instance fails a whole call, so such a call is halved until that one stands alone.
async fn terminate_all(
    client: Arc<Client>,
    bucket: Arc<TokenBucket>,
    ids: Vec<String>,
) -> CallResult<Vec<CallResult<()>>> {
    bucket.take(ids.len() as u32).await?;
    let (mut answers, mut parts) = (Vec::new(), vec![ids.as_slice()]);
    while let Some(part) = parts.pop() {
        match client.call::<Affected>(&Query::new(Action::TerminateInstances).list("InstanceId", part)).await {
            Ok(reply) => {
                let ended = reply.ids();
                let unconfirmed = |id| CallError::unknown(format!("TerminateInstances did not confirm {id}"));
                answers.extend(part.iter().map(|id| if ended.contains(id) { Ok(()) } else { Err(unconfirmed(id)) }));
            }
            Err(failure) if failure.is_instance_error() && part.len() > 1 => {
                let (first, second) = part.split_at(part.len() / 2);
                parts.extend([second, first]);
            }
            Err(failure) => {
                bucket.refund(part.len() as u32);
                let error = if failure.is_not_found() {
                    // It was seen a moment ago, so this is lag.
                    CallError::unknown(failure.error.message)
                } else {
                    failure.error
                };
                answers.extend(part.iter().map(|_| Err(error.clone())));
            }
        }
    }
    Ok(answers)
}
