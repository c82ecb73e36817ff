//! Stands in front of moto, and behaves as AWS's documentation says where moto does not.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::moto::{self, texts};

pub type Fields = BTreeMap<String, String>;
type Reply = (u16, String);

/// What the proxy does, and what it has seen.
#[derive(Default)]
pub struct Cloud {
    /// Describes show nothing.
    pub lagging: bool,
    /// Instances stay pending.
    pub booting: bool,
    /// A launch takes effect, and is never answered.
    pub swallows_replies: bool,
    pub is_down: bool,
    /// New instances show as terminated, for this reason.
    pub ends_boots: Option<&'static str>,
    pub one_reservation_a_page: bool,
    /// By action, how many of the next calls are throttled.
    pub throttles: BTreeMap<&'static str, u32>,
    /// By type or by subnet, how many more instances there are.
    pub stock: BTreeMap<String, u32>,
    pub calls: Vec<(Instant, Fields)>,
    /// The instances that moto has launched.
    pub launched: Vec<String>,
}

struct Shared {
    moto: String,
    cloud: Mutex<Cloud>,
    /// By token and subnet, because a token is idempotent only within a zone.
    launches: tokio::sync::Mutex<BTreeMap<[String; 2], (Fields, Reply)>>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn start(moto: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { moto: moto.to_owned(), cloud: Mutex::default(), launches: Default::default() });
        let router = axum::Router::new().fallback(handle).with_state(shared.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, shared, _runtime: runtime }
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.shared.cloud()
    }

    pub fn calls(&self, action: &str) -> Vec<Fields> {
        self.cloud().calls.iter().map(|(_, call)| call).filter(|call| call["Action"] == action).cloned().collect()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, body: String) -> (StatusCode, String) {
    if let Ok(query) = serde_json::from_str::<Value>(&body) {
        return (StatusCode::OK, prices_and_quotas(&query).to_string());
    }
    let fields = form_urlencoded::parse(body.as_bytes()).into_owned().collect();
    // In a task of its own, since a cloud carries on when its caller dies.
    let (status, body) = tokio::spawn(async move { shared.answer(fields).await }).await.unwrap();
    (StatusCode::from_u16(status).unwrap(), body)
}

/// moto has no prices, and none of these quotas.
fn prices_and_quotas(query: &Value) -> Value {
    if query["QuotaCode"] == "L-1216C47A" {
        return json!({"Quota": {"Value": 8.0}});
    }
    let terms = json!({"OnDemand": {"A.B": {"priceDimensions": {"A.B.C": {"pricePerUnit": {"USD": "0.0960000000"}}}}}});
    json!({"PriceList": [json!({"terms": terms}).to_string()]})
}

impl Shared {
    fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock().unwrap()
    }

    async fn answer(&self, fields: Fields) -> Reply {
        if let Some(refusal) = self.turn_away(&fields) {
            return refusal;
        }
        match fields["Action"].as_str() {
            "RunInstances" => {
                let swallows = self.cloud().swallows_replies;
                let reply = self.launch(fields).await;
                if swallows { std::future::pending().await } else { reply }
            }
            // "Kernel panic"
            "GetConsoleOutput" => (200, "<Response><output>S2VybmVsIHBhbmlj</output></Response>".to_owned()),
            "DescribeInstances" => self.describe(fields).await,
            _ => self.forward(&fields).await,
        }
    }

    fn turn_away(&self, fields: &Fields) -> Option<Reply> {
        let mut cloud = self.cloud();
        cloud.calls.push((Instant::now(), fields.clone()));
        if cloud.is_down {
            return Some(refusal(503, "Unavailable"));
        }
        let left = cloud.throttles.get_mut(fields["Action"].as_str())?;
        *left = left.checked_sub(1)?;
        Some(refusal(503, "RequestLimitExceeded"))
    }

    async fn launch(&self, fields: Fields) -> Reply {
        let subnet = fields.get("SubnetId").or(fields.get("NetworkInterface.1.SubnetId")).cloned().unwrap_or_default();
        let key = [fields["ClientToken"].clone(), subnet.clone()];
        let mut launches = self.launches.lock().await;
        match launches.get(&key) {
            Some((first, reply)) if *first == fields => return reply.clone(),
            Some(_) => return refusal(400, "IdempotentParameterMismatch"),
            None => {}
        }
        let mut count: u32 = fields["MaxCount"].parse().unwrap();
        for (_, left) in self.cloud().stock.iter_mut().filter(|(of, _)| [&subnet, &fields["InstanceType"]].contains(of))
        {
            count = count.min(*left);
            *left -= count;
        }
        if count < fields["MinCount"].parse().unwrap() {
            return refusal(500, "InsufficientInstanceCapacity");
        }
        // moto launches the minimum, where EC2 launches as many as it can.
        let mut granted = fields.clone();
        granted.insert("MinCount".to_owned(), count.to_string());
        let reply = self.forward(&granted).await;
        if reply.0 == 200 {
            self.cloud().launched.extend(texts(&reply.1, "instanceId"));
            launches.insert(key, (fields, reply.clone()));
        }
        reply
    }

    async fn describe(&self, mut fields: Fields) -> Reply {
        if fields.keys().filter(|name| name.starts_with("Filter.") && name.contains(".Value.")).count() > 200 {
            return refusal(400, "FilterLimitExceeded");
        }
        // moto shows a launch while it is half made.
        let _no_launch_under_way = self.launches.lock().await;
        if self.cloud().lagging {
            return (200, "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>".to_owned());
        }
        if self.cloud().one_reservation_a_page {
            fields.insert("MaxResults".to_owned(), "1".to_owned());
        }
        let (status, body) = self.forward(&fields).await;
        if let Some(reason) = self.cloud().ends_boots {
            let ended = format!("<stateReason><message>{reason}</message></stateReason><instanceState>");
            let body = body.replace("stateReason>", "unread>").replace("<instanceState>", &ended);
            return (status, body.replace("<name>running<", "<name>terminated<"));
        }
        (status, if self.cloud().booting { body.replace("<name>running<", "<name>pending<") } else { body })
    }

    async fn forward(&self, fields: &Fields) -> Reply {
        let service = match fields["Action"].as_str() {
            "GetCallerIdentity" => "sts",
            "ReceiveMessage" | "DeleteMessage" => "sqs",
            _ => "ec2",
        };
        let fields: Vec<_> = fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        moto::post(&self.moto, service, fields).await
    }
}

fn refusal(status: u16, code: &str) -> Reply {
    let error = format!("<Error><Code>{code}</Code><Message>The proxy says so.</Message></Error>");
    (status, format!("<Response><Errors>{error}</Errors><RequestID>0</RequestID></Response>"))
}
