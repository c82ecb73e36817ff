//! Reads the events and the facts on a connection of its own, which sees only what is durable and holds up no commit.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;

use super::journal::EventQuery;
use super::sqlite::SqliteStore;
use crate::model::contract::Event;

/// Cheap to clone. Its readers take turns.
#[derive(Clone)]
pub(crate) struct EventReader(Arc<Mutex<SqliteStore>>);

impl EventReader {
    pub fn new(store: SqliteStore) -> Self {
        Self(Arc::new(Mutex::new(store)))
    }

    pub async fn read(&self, query: EventQuery) -> Result<Vec<(u64, Event)>> {
        let store = self.0.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || store.events(&query)).await?
    }

    /// Also moves the query past all that it has searched, so that a filter does not search the same events again.
    pub async fn read_on(&self, query: &mut EventQuery) -> Result<Vec<(u64, Event)>> {
        // First, or an event that came between the two reads would be passed over.
        let latest = self.latest().await?;
        let found = self.read(query.clone()).await?;
        let searched_to = (found.len() < query.limit as usize).then_some(latest);
        query.after = query.after.max(found.last().map(|(number, _)| *number)).max(searched_to);
        Ok(found)
    }

    pub async fn fact(&self, name: String) -> Result<Option<String>> {
        let store = self.0.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || store.fact(&name)).await?
    }

    /// Those whose names start with `prefix`, without it.
    pub async fn facts_under(&self, prefix: String) -> Result<Vec<(String, String)>> {
        let store = self.0.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || store.facts_under(&prefix)).await?
    }

    /// The number of the latest event, or 0.
    pub async fn latest(&self) -> Result<u64> {
        Ok(self.read(EventQuery { limit: 1, ..EventQuery::default() }).await?.pop().map_or(0, |(number, _)| number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::store::journal::{Store, Writes};

    #[tokio::test]
    async fn a_filter_moves_past_other_events_once_it_has_caught_up() {
        let event = |cluster: &str| Event {
            at: 1,
            code: "code".into(),
            cluster: Some(cluster.into()),
            message: String::new(),
            tenant: None,
            extensions: vec![],
        };
        let mut store = SqliteStore::in_memory().unwrap();
        store.commit(1, &Writes { events: ["a", "b", "a", "a", "b"].map(event).into(), ..Writes::default() }).unwrap();
        let reader = EventReader::new(store);
        let mut query = EventQuery { cluster: Some("a".into()), after: Some(0), limit: 2, tenant: None };
        for (numbers, after) in [(vec![1, 3], 3), (vec![4], 5), (vec![], 5)] {
            let found: Vec<u64> = reader.read_on(&mut query).await.unwrap().iter().map(|(number, _)| *number).collect();
            assert_eq!((found, query.after), (numbers, Some(after)));
        }
    }
}
