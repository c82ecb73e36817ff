//! The Query API's encoding: form fields in, XML out.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    RunInstances,
    TerminateInstances,
    DescribeInstances,
    DescribeInstanceTypes,
    DescribeImages,
    DescribeSubnets,
    DescribeNetworkInterfaces,
    DescribeSecurityGroups,
    CreateSecurityGroup,
    AuthorizeSecurityGroupIngress,
    DeleteSecurityGroup,
    DescribeKeyPairs,
    CreateKeyPair,
    DeleteKeyPair,
    GetConsoleOutput,
    GetCallerIdentity,
    ReceiveMessage,
    DeleteMessage,
}

impl Action {
    /// The service's name and the version of its API.
    pub fn service(self) -> (&'static str, &'static str) {
        match self {
            Self::GetCallerIdentity => ("sts", "2011-06-15"),
            Self::ReceiveMessage | Self::DeleteMessage => ("sqs", "2012-11-05"),
            _ => ("ec2", "2016-11-15"),
        }
    }
}

#[derive(Clone)]
pub struct Query {
    pub action: Action,
    fields: Vec<(String, String)>,
}

impl Query {
    pub fn new(action: Action) -> Self {
        Self { action, fields: Vec::new() }.set("Action", format!("{action:?}")).set("Version", action.service().1)
    }

    pub fn set(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.fields.push((name.into(), value.to_string()));
        self
    }

    pub fn set_some(self, name: impl Into<String>, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    /// Sets `NAME.1`, `NAME.2` and so on.
    pub fn list(self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        (1..).zip(values).fold(self, |query, (number, value)| query.set(format!("{name}.{number}"), value))
    }

    /// Filters count from 1. The values are taken literally, where EC2 would see wildcards.
    pub fn filter(self, number: u32, name: &str, values: &[impl AsRef<str>]) -> Self {
        let literal = |value: &str| value.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?");
        self.set(format!("Filter.{number}.Name"), name)
            .list(&format!("Filter.{number}.Value"), values.iter().map(|value| literal(value.as_ref())))
    }

    pub fn encode(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.fields).finish()
    }
}

/// A list in a reply.
#[derive(Clone, Debug, Deserialize)]
pub struct Items<T> {
    #[serde(default = "Vec::new")]
    pub item: Vec<T>,
}

impl<T> Default for Items<T> {
    fn default() -> Self {
        Self { item: Vec::new() }
    }
}

/// What RunInstances and TerminateInstances answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Affected {
    instances_set: Items<Named>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    instance_id: String,
}

impl Affected {
    /// Sorted, because EC2 promises no order and the same token must give the same answer.
    pub fn ids(self) -> Vec<String> {
        let mut ids: Vec<_> = self.instances_set.item.into_iter().map(|named| named.instance_id).collect();
        ids.sort();
        ids
    }
}
