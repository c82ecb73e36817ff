//! Tells a repeated request from another one under the same name.

use serde_json::Value;

use super::Digest;
use crate::spark::looks_secret;

/// The switches for which `false` is not the same as unset.
const MAY_DEFAULT_TO_TRUE: [&str; 2] = ["authenticate", "own_host_names"];

#[derive(Clone, Debug)]
pub(crate) struct Fingerprint {
    /// Without the values of secrets, which may be rotated between two tries.
    pub stored: String,
    /// With them, as in the runs and jobs that 1.0.0 has stored.
    exact: String,
}

impl Fingerprint {
    /// Leaves out what is unset, so that it stays the same when a later version adds a field.
    pub fn of(mut request: Value) -> Self {
        let digest = |request: &Value| Digest::of(request.to_string().as_bytes()).to_string();
        without_unset(&mut request);
        let exact = digest(&request);
        blank_secrets(&mut request);
        Self { stored: digest(&request), exact }
    }

    pub fn matches(&self, stored: Option<&String>) -> bool {
        stored.is_some_and(|stored| *stored == self.stored || *stored == self.exact)
    }
}

/// Returns whether anything is left.
fn without_unset(value: &mut Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| {
                // In a selector, an empty list stands for any value.
                let is_selector = matches!(name.as_str(), "require" | "exclude" | "prefer");
                is_selector && field.as_object().is_some_and(|labels| !labels.is_empty())
                    || field.is_boolean() && MAY_DEFAULT_TO_TRUE.contains(&name.as_str())
                    || without_unset(field)
            });
            !fields.is_empty()
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| _ = without_unset(item));
            !items.is_empty()
        }
        other => !matches!(other, Value::Null | Value::Bool(false)),
    }
}

fn blank_secrets(value: &mut Value) {
    let is_secret_setting = |key: &str| key.starts_with("spark.") && looks_secret(key);
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                match field {
                    Value::Object(variables) if name == "secret_env" => {
                        variables.values_mut().for_each(|value| *value = Value::Null)
                    }
                    _ if is_secret_setting(name) => *field = Value::Null,
                    _ => blank_secrets(field),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(blank_secrets),
        Value::String(option) => {
            if let Some((key, _)) = option.split_once('=').filter(|(key, _)| is_secret_setting(key)) {
                *option = key.to_owned();
            }
        }
        _ => {}
    }
}
