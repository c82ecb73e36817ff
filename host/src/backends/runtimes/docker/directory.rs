//! Which engine each instance has.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::endpoint::{Endpoint, EndpointTemplate};
use super::engine::{Context, Engine};
use super::tls;
use super::transport::Route;
use crate::backends::provider::Provider;
use crate::model::contract::{CallError, CallResult, InstanceRef};
use crate::util::sync::lock;

/// Nothing tells us when a machine that was only ever pinged is gone.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);
const SWEEP_EVERY: Duration = Duration::from_secs(60);
const NO_ENDPOINT: &str =
    "no engine is named for this instance: set runtime.endpoint, such as \"ssh://user@{address}\"";

/// An instance, and the way to its engine.
#[derive(Clone)]
pub struct Site {
    pub instance_id: String,
    pub engine: Arc<Engine>,
    /// What the provider named. The engine is then this instance's alone.
    own_endpoint: Option<String>,
    is_terminated: Arc<AtomicBool>,
}

impl Site {
    pub fn has_own_engine(&self) -> bool {
        self.own_endpoint.is_some()
    }

    pub fn is_terminated(&self) -> bool {
        self.is_terminated.load(Ordering::SeqCst)
    }
}

pub struct Directory {
    context: Arc<Context>,
    provider: Arc<dyn Provider>,
    entries: Mutex<Entries>,
}

struct Entries {
    /// Each with the time of its last use.
    sites: HashMap<String, (Site, Instant)>,
    engines: HashMap<Route, Weak<Engine>>,
    swept_at: Instant,
}

impl Directory {
    pub fn new(context: Arc<Context>, provider: Arc<dyn Provider>) -> Self {
        let entries = Entries { sites: HashMap::new(), engines: HashMap::new(), swept_at: Instant::now() };
        Self { context, provider, entries: Mutex::new(entries) }
    }

    pub fn site(&self, instance: &InstanceRef) -> CallResult<Site> {
        let named = self.provider.engine_endpoint(&instance.id);
        let mut entries = lock(&self.entries);
        entries.sweep();
        let known = entries.sites.get(&instance.id).map(|(site, _)| site.clone());
        // A provider may forget a machine before its instance has ended, and the template would lead elsewhere.
        let own_endpoint = named.or_else(|| known.as_ref()?.own_endpoint.clone());
        let route = self.route(instance, own_endpoint.clone()).map_err(CallError::fatal)?;

        let engine = entries.engines.get(&route).and_then(Weak::upgrade).unwrap_or_else(|| {
            let engine = Arc::new(Engine::new(self.context.clone(), route.clone()));
            entries.engines.insert(route, Arc::downgrade(&engine));
            engine
        });
        let is_terminated = known.map(|site| site.is_terminated).unwrap_or_default();
        let site = Site { instance_id: instance.id.clone(), engine, own_endpoint, is_terminated };
        entries.sites.insert(instance.id.clone(), (site.clone(), Instant::now()));
        Ok(site)
    }

    /// Lets nothing more start on the instance. `None` if its engine cannot be found without its address.
    pub fn close(&self, instance_id: &str) -> Option<Site> {
        let known = lock(&self.entries).sites.get(instance_id).map(|(site, _)| site.clone());
        let site =
            known.or_else(|| self.site(&InstanceRef { id: instance_id.to_owned(), address: String::new() }).ok())?;
        site.is_terminated.store(true, Ordering::SeqCst);
        Some(site)
    }

    pub fn forget(&self, instance_id: &str) {
        lock(&self.entries).sites.remove(instance_id);
        self.context.auth.ssh.forget_key(instance_id);
    }

    fn route(&self, instance: &InstanceRef, own_endpoint: Option<String>) -> Result<Route, String> {
        let own = own_endpoint.map(EndpointTemplate::try_from).transpose()?;
        let template = own.as_ref().or(self.context.config.endpoint.as_ref()).ok_or(NO_ENDPOINT)?;
        let endpoint = template.fill(&instance.address)?;
        let key_file = match endpoint {
            Endpoint::Ssh(_) => self.context.auth.ssh.key_file(&instance.id),
            Endpoint::Tls { .. } if self.context.auth.tls.is_none() => return Err(tls::NOT_CONFIGURED.to_owned()),
            _ => None,
        };
        Ok(Route { endpoint, key_file })
    }
}

impl Entries {
    fn sweep(&mut self) {
        if self.swept_at.elapsed() >= SWEEP_EVERY {
            self.swept_at = Instant::now();
            self.sites.retain(|_, (_, used_at)| used_at.elapsed() < FORGOTTEN_AFTER);
            self.engines.retain(|_, engine| engine.strong_count() > 0);
        }
    }
}
