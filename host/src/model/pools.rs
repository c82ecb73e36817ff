//! Something for each pool, and the ids that say which pool is meant.

use super::contract::{CallError, CallResult, Extension, ExtensionValue};

pub const DEFAULT_POOL: &str = "default";

/// The name of the extension, and of the label.
pub const POOL: &str = "pool";

/// In falling order of priority.
#[derive(Clone)]
pub struct ByPool<T>(pub Vec<(String, T)>);

impl<T> ByPool<T> {
    pub fn get(&self, pool: &str) -> CallResult<&T> {
        let found = self.0.iter().find(|(name, _)| name == pool);
        found.map(|(_, own)| own).ok_or_else(|| CallError::unknown(format!("there is no pool named {pool}")))
    }

    /// The pool of an id or an owner that the component has given, and the provider's own form of it.
    pub fn split<'a>(&self, id: &'a str) -> (&'a str, &'a str) {
        let is_named = |(pool, _): &(&str, &str)| *pool != DEFAULT_POOL && self.0.iter().any(|(name, _)| name == pool);
        id.split_once(':').filter(is_named).unwrap_or((DEFAULT_POOL, id))
    }

    pub fn route<'a>(&self, id: &'a str) -> CallResult<(&T, &'a str)> {
        let (pool, own) = self.split(id);
        Ok((self.get(pool)?, own))
    }

    /// Refuses an id that would be taken for another pool's.
    pub fn qualify(&self, pool: &str, id: &str) -> CallResult<String> {
        let qualified = qualify(pool, id);
        match self.split(&qualified).0 {
            own if own == pool => Ok(qualified),
            other => {
                Err(CallError::unknown(format!("the id {id} would be taken for one of pool {other}; rename that pool")))
            }
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, own)| own)
    }

    /// What a message about a pool begins with, if there are several.
    pub fn about(&self, pool: &str) -> String {
        if self.0.len() > 1 { format!("pool {pool}: ") } else { String::new() }
    }
}

/// Two pools may use the same ids.
pub fn qualify(pool: &str, id: &str) -> String {
    if pool == DEFAULT_POOL { id.to_owned() } else { format!("{pool}:{id}") }
}

pub fn named_in(extensions: &[Extension]) -> Option<&str> {
    extensions.iter().find_map(|Extension { name, value }| match value {
        ExtensionValue::Text(pool) if name == POOL => Some(pool.as_str()),
        _ => None,
    })
}

pub fn pool_of(extensions: &[Extension]) -> &str {
    named_in(extensions).unwrap_or(DEFAULT_POOL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_leads_back_to_its_own_pool_or_is_refused() {
        let pools = ByPool(vec![("rack".to_owned(), 1), (DEFAULT_POOL.to_owned(), 2)]);
        for (pool, id, own) in
            [("rack", "a", 1), ("rack", "rack:a", 1), ("default", "a", 2), ("default", "arn:aws:a", 2)]
        {
            assert_eq!(pools.route(&pools.qualify(pool, id).unwrap()).unwrap(), (&own, id));
        }
        assert!(pools.qualify(DEFAULT_POOL, "rack:a").unwrap_err().message.contains("rename that pool"));
    }
}
