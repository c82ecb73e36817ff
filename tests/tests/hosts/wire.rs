//! The WIT's values as JSON, which is how scripts reach the other hosts and how their decisions come back.
//!
//! Fields and cases have their names in the WIT, a variant is `{"tag", "val"}`, and bytes are hexadecimal.
//! In a script, a 64-bit integer is `{"int64": "DIGITS"}`, since JavaScript would round it, and an absent option
//! is `null`. In decisions, every integer is a string of digits, since Python cannot tell their widths, and an
//! absent field is left out.

use berth_host::internals::contract::*;
use berth_host::internals::effect::{Action, Answer, Booted, Effect};
use berth_host::internals::engine::{Report, Writes};
use serde_json::{Map, Value, json};

pub trait Wire {
    /// In the form of a script.
    fn wire(&self) -> Value;
}

/// An array of values of any types.
macro_rules! wire {
    ($($value:expr),+) => {
        serde_json::Value::Array(vec![$($value.wire()),+])
    };
}
pub(crate) use wire;

/// Turns the form of a script into that of decisions.
pub fn as_decision(value: Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.into_iter().map(as_decision).collect(),
        Value::Object(mut fields) => fields.remove("int64").unwrap_or_else(|| {
            let present = fields.into_iter().filter(|(_, field)| !field.is_null());
            present.map(|(name, field)| (name, as_decision(field))).collect()
        }),
        other => other,
    }
}

macro_rules! scalars {
    ($($type:ty),+ => |$value:ident| $json:expr) => {
        $(impl Wire for $type {
            fn wire(&self) -> Value {
                let $value = self;
                $json
            }
        })+
    };
}

scalars!(bool, u16, u32, i32, str, String => |value| json!(value));
scalars!(u64, i64 => |value| json!({ "int64": value.to_string() }));

/// The pattern has no `..`, so a field that is left out here does not compile.
macro_rules! records {
    ($($record:ident { $($field:ident),+ })+) => {
        $(impl Wire for $record {
            fn wire(&self) -> Value {
                let Self { $($field),+ } = self;
                Map::from_iter([$((stringify!($field).replace('_', "-"), $field.wire())),+]).into()
            }
        })+
    };
}

records! {
    Amount { name, value }
    Autoscale { min, max, target, tolerance, up_window, down_window }
    Call { id, timeout }
    CallError { kind, message, retry_after }
    ClusterSpec { name, tenant, priority, groups, multi_zone, stop_after_idle, origin, annotations, extensions }
    Config {
        owner, offerings, max_instances, objective, search_steps, release_idle_after, warm_instances, warm_type,
        tenants, hold_after, reconcile_every, missing_grace, boot_timeout, call_timeout, first_port, last_port, restore_id,
        extensions
    }
    ContainerRequest {
        id, owner, cluster, group, tenant, resources, limits, command, env, ports, devices, scratch, options, extensions
    }
    Devices { name, numbers }
    DrainStep { signal, until, grace }
    Event { at, code, cluster, tenant, message, extensions }
    Exit { code, log_tail, extensions }
    Extension { name, value }
    GroupSpec { name, count, min_count, template, placement, sidecar_of, metric, autoscale, extensions }
    InstanceRef { id, address }
    LaunchRequest { token, owner, instance_type, zone, market, count, parameters, extensions }
    ListedContainer { id, exit, extensions }
    ListedInstance { id, token, unreachable, extensions }
    Liveness { probe, period, timeout, failures, grace }
    Offering {
        instance_type, zone, market, resources, reserve, price, labels, taints, max_instances, tenant, parameters, extensions
    }
    Placement { require, prefer, tolerate, max_per_instance, spread, extensions }
    Port { name, number }
    Probe { url, contains, extensions }
    Property { name, value }
    Refusal { code, message }
    Scratch { size, path }
    ScratchVolume { id, path }
    Selector { label, values, negated }
    Template {
        resources, limits, best_effort, command, env, ports, devices, after, ready, liveness, drain, scratch, options,
        extensions
    }
    Tenant { name, weight, quota, guarantee, use_shared_types, extensions }
}

impl<T: Wire> Wire for Vec<T> {
    fn wire(&self) -> Value {
        self.iter().map(T::wire).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn wire(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::wire)
    }
}

impl Wire for Objective {
    fn wire(&self) -> Value {
        json!(match self {
            Self::Count => "count",
            Self::Cost => "cost",
        })
    }
}

impl Wire for ErrorKind {
    fn wire(&self) -> Value {
        json!(match self {
            Self::Throttled => "throttled",
            Self::NoCapacity => "no-capacity",
            Self::NotFound => "not-found",
            Self::Fatal => "fatal",
            Self::Unknown => "unknown",
        })
    }
}

impl Wire for ExtensionValue {
    fn wire(&self) -> Value {
        let (tag, value) = match self {
            Self::Flag(value) => ("flag", value.wire()),
            Self::Integer(value) => ("integer", value.wire()),
            Self::Text(value) => ("text", value.wire()),
            Self::Texts(value) => ("texts", value.wire()),
            Self::Amounts(value) => ("amounts", value.wire()),
            Self::Properties(value) => ("properties", value.wire()),
        };
        json!({ "tag": tag, "val": value })
    }
}

impl Wire for CheckResult {
    fn wire(&self) -> Value {
        match self {
            Self::Passed => json!({ "tag": "passed", "val": null }),
            Self::Failed(cause) => json!({ "tag": "failed", "val": cause }),
            Self::Silent(cause) => json!({ "tag": "silent", "val": cause }),
        }
    }
}

impl Wire for Writes {
    fn wire(&self) -> Value {
        let hex = |bytes: &Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let records = self.records.iter().map(|(key, value)| json!({ "key": key, "value": value.as_ref().map(hex) }));
        json!({ "records": Value::from_iter(records), "events": self.events.wire() })
    }
}

/// The import's name, then its arguments.
impl Wire for Effect {
    fn wire(&self) -> Value {
        let call = &self.call;
        match &self.action {
            Action::Launch(request) => wire!["launch", call, request],
            Action::AwaitInstance { id } => wire!["await-instance", call, id],
            Action::Terminate { id } => wire!["terminate", call, id],
            Action::ListInstances { owner } => wire!["list-instances", call, owner],
            Action::Place { instance, container } => wire!["place", call, instance, container],
            Action::AwaitReady { instance, container_id, probe } => {
                wire!["await-ready", call, instance, container_id, probe]
            }
            Action::CheckLiveness { instance, container_id, probe, timeout } => {
                wire!["check-liveness", call, instance, container_id, probe, timeout]
            }
            Action::Signal { instance, container_id, signal } => wire!["signal", call, instance, container_id, signal],
            Action::Unplace { instance, container_id } => wire!["unplace", call, instance, container_id],
            Action::Inspect { instance, owner } => wire!["inspect", call, instance, owner],
        }
    }
}

/// The export's interface and name, then its arguments after `now`.
impl Wire for Report {
    fn wire(&self) -> Value {
        match self {
            Self::Exit { container_id, exit } => wire!["results", "container-exited", container_id, exit],
            Self::Outcome { call, result } => match result {
                Ok(Answer::Launched(ids)) => wire!["results", "launched", call, ids],
                Ok(Answer::Booted(Booted { address, measured })) => wire!["results", "booted", call, address, measured],
                Ok(Answer::Listed(instances)) => wire!["results", "listed", call, instances],
                Ok(Answer::Inspected(containers)) => wire!["results", "inspected", call, containers],
                Ok(Answer::Checked(outcome)) => wire!["results", "checked", call, outcome],
                Ok(Answer::Done) => wire!["results", "done", call],
                Err(error) => wire!["results", "failed", call, error],
            },
        }
    }
}
