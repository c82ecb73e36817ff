//! Tells a repeated request from another one under the same name.

use serde_json::Value;

use crate::util::digest::Digest;

/// The switches for which `false` is not the same as unset.
const MAY_DEFAULT_TO_TRUE: [&str; 2] = ["authenticate", "own_host_names"];

/// As whole words in a setting's name. A `partition_key` or a `tokenizer` is part of the request.
const SECRET_WORDS: [&str; 7] = ["secret", "password", "passwd", "token", "credential", "credentials", "sas"];

/// Before the word `key`.
const KINDS_OF_KEY: [&str; 4] = ["access", "account", "api", "private"];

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

    pub fn has_secrets(&self) -> bool {
        self.stored != self.exact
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

fn is_secret_setting(name: &str) -> bool {
    let spaced: String =
        name.chars().flat_map(|letter| [letter.is_ascii_uppercase().then_some('.'), Some(letter)]).flatten().collect();
    let has_secret_word = |text: String| {
        let words: Vec<_> = text.split(['.', '_', '-']).filter(|word| !word.is_empty()).collect();
        words.iter().any(|word| SECRET_WORDS.contains(word))
            || words.windows(2).any(|pair| KINDS_OF_KEY.contains(&pair[0]) && pair[1] == "key")
    };
    name.starts_with("spark.") && [name, &spaced].map(str::to_lowercase).into_iter().any(has_secret_word)
}

/// As in `mongodb://ann:PASSWORD@host`.
fn without_password(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    let (account, _) = rest.split('/').next()?.rsplit_once('@')?;
    Some(format!("{scheme}://{}{}", account.split_once(':')?.0, &rest[account.len()..]))
}

fn blank_secrets(value: &mut Value) {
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
            } else if let Some(rest) = without_password(option) {
                *option = rest;
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_alike(setting: &str) -> bool {
        let [first, second] =
            ["one", "two"].map(|value| Fingerprint::of(serde_json::json!([setting.replace('?', value)])));
        second.matches(Some(&first.stored))
    }

    #[test]
    fn only_what_is_surely_a_secret_may_differ() {
        for secret in [
            "spark.hadoop.fs.azure.account.key.lake=?",
            "spark.ssl.keyStorePassword=?",
            "spark.executorEnv.AWS_SECRET_ACCESS_KEY=?",
            "spark.mongodb.uri=mongodb://ann:?@host/db",
        ] {
            assert!(are_alike(secret), "{secret}");
        }
        for other in [
            "spark.etl.partition_key=?",
            "spark.nlp.tokenizer=?",
            "spark.app.maxTokens=?",
            "abfs://?@lake/a",
            "s3a://b/a:?@c",
        ] {
            assert!(!are_alike(other), "{other}");
        }
    }
}
