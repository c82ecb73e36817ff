//! Filters and sorts any list by the fields of its items. That reads the whole list, a page at a time.

use std::cmp::Ordering;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paging::{LARGEST_PAGE, given, numbered, page, page_size};
use super::problem::Problem;
use super::state::Answer;
use crate::manager::access::Caller;
use crate::model::error::Error;
use crate::model::views::Page;

const MOST_TERMS: usize = 32;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchOptions {
    pub search: Option<String>,
    pub sort: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

enum Term {
    /// In lower case.
    Word(String),
    OneOf(String, Vec<String>),
    Above(String, String),
}

/// Keeps only what can still reach the page.
struct Search<T> {
    terms: Vec<Term>,
    /// The field, and whether the greatest comes first.
    order: Option<(String, bool)>,
    skipped: usize,
    limit: usize,
    found: Vec<(Value, T)>,
    total: usize,
}

impl SearchOptions {
    pub fn searches(&self) -> bool {
        [&self.search, &self.sort].into_iter().flatten().any(|text| !text.is_empty())
    }

    /// `read` gives up to so many of the items that follow a cursor, in the list's own order.
    pub async fn select<T: Serialize + JsonSchema, Read: Future<Output = Result<Vec<T>, Error>>>(
        self,
        caller: &Caller,
        read: impl Fn(Option<String>, u32) -> Read,
        cursor_of: fn(&T) -> String,
    ) -> Answer<Page<T>> {
        if !self.searches() {
            let limit = page_size(self.limit)?;
            return Ok(page(read(given(self.cursor), limit + 1).await?, limit, cursor_of));
        }
        let (mut search, mut after, _permit) = (Search::new(self)?, None, caller.lock_planning().await);
        loop {
            let items = read(after, LARGEST_PAGE).await?;
            after = items.get(LARGEST_PAGE as usize - 1).map(cursor_of);
            tokio::task::block_in_place(|| search.take(items));
            if after.is_none() {
                return Ok(search.finish());
            }
        }
    }

    /// For a list that is read whole, and has no cursor of its own.
    pub fn select_from<T: Serialize + JsonSchema>(self, all: Vec<T>) -> Answer<Page<T>> {
        let mut search = Search::new(self)?;
        search.take(all);
        Ok(search.finish())
    }

    /// For a list that is read whole, and comes by name.
    pub fn cut<T: Serialize + JsonSchema>(self, mut all: Vec<T>, name_of: fn(&T) -> &String) -> Answer<Page<T>> {
        all.sort_by(|one, other| name_of(one).cmp(name_of(other)));
        if self.searches() {
            return self.select_from(all);
        }
        all.retain(|item| Some(name_of(item)) > self.cursor.as_ref());
        Ok(page(all, page_size(self.limit)?, |item| name_of(item).clone()))
    }
}

impl<T: Serialize + JsonSchema> Search<T> {
    fn new(SearchOptions { search, sort, cursor, limit }: SearchOptions) -> Result<Self, Problem> {
        let fields = schemars::schema_for!(T).get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        let known = |field: &str, part: &str| {
            let all = || fields.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let unknown = || Problem::malformed(format!("{part}: {field:?} is not one of {}", all()));
            fields.contains_key(field).then(|| field.to_owned()).ok_or_else(unknown)
        };
        let term = |word: &str| {
            let rest = word.trim_start_matches(|letter: char| letter.is_ascii_lowercase() || letter == '_');
            let field = &word[..word.len() - rest.len()];
            Ok(match rest.split_at_checked(1).filter(|(_, value)| !field.is_empty() && !value.starts_with('/')) {
                Some((":", values)) => {
                    Term::OneOf(known(field, "search")?, values.split(',').map(str::to_owned).collect())
                }
                Some((">", value)) => Term::Above(known(field, "search")?, value.to_owned()),
                _ => Term::Word(word.to_lowercase()),
            })
        };
        let terms = search.unwrap_or_default().split_whitespace().map(term).collect::<Result<Vec<_>, Problem>>()?;
        if terms.len() > MOST_TERMS {
            return Err(Problem::malformed(format!("search can have at most {MOST_TERMS} words")));
        }
        let order = given(sort)
            .map(|sort| known(sort.trim_start_matches('-'), "sort").map(|field| (field, sort.starts_with('-'))));
        let order = order.transpose()?;
        let skipped = numbered::<u32>(cursor, "a count of items")?.unwrap_or(0) as usize;
        Ok(Self { terms, order, skipped, limit: page_size(limit)? as usize, found: Vec::new(), total: 0 })
    }

    fn take(&mut self, items: Vec<T>) {
        for item in items {
            let mut fields = serde_json::to_value(&item).unwrap_or_default();
            if self.terms.iter().all(|term| term.holds_for(&fields)) {
                let key = self.order.as_ref().and_then(|(field, _)| fields.get_mut(field)).map(Value::take);
                self.found.push((key.unwrap_or_default(), item));
                self.total += 1;
            }
        }
        if self.found.len() > 2 * (self.skipped + self.limit) {
            self.rank();
        }
    }

    /// Those without a value come last, and equal ones stay in the list's own order.
    fn rank(&mut self) {
        let descends = self.order.as_ref().is_some_and(|(_, descends)| *descends);
        self.found.sort_by(|(one, _), (other, _)| {
            one.is_null()
                .cmp(&other.is_null())
                .then_with(|| if descends { compare(other, one) } else { compare(one, other) })
        });
        self.found.truncate(self.skipped + self.limit);
    }

    fn finish(mut self) -> Json<Page<T>> {
        self.rank();
        let next = (self.found.len() < self.total).then(|| self.found.len().to_string());
        let items = self.found.into_iter().skip(self.skipped).map(|(_, item)| item).collect();
        Json(Page { items, next, total: Some(self.total) })
    }
}

impl Term {
    fn holds_for(&self, item: &Value) -> bool {
        match self {
            Self::Word(word) => {
                let mut texts =
                    item.as_object().into_iter().flat_map(|fields| fields.values()).filter_map(Value::as_str);
                texts.any(|text| text.to_lowercase().contains(word))
            }
            Self::OneOf(field, values) => {
                let own = item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned);
                values.iter().any(|value| value.strip_suffix('*').map_or(*value == own, |start| own.starts_with(start)))
            }
            // Times sort as their text does.
            Self::Above(field, value) => match &item[field] {
                Value::String(own) => own > value,
                own => own.as_f64().zip(value.parse().ok()).is_some_and(|(own, value)| own > value),
            },
        }
    }
}

/// A number that ends a text counts as one, so `node-9` comes before `node-10`.
fn compare(one: &Value, other: &Value) -> Ordering {
    fn key(value: &Value) -> (f64, &str, usize, &str) {
        let text = value.as_str().unwrap_or_default();
        let stem = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
        (value.as_f64().or(value.as_bool().map(f64::from)).unwrap_or(0.0), stem, text.len(), text)
    }
    key(one).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Serialize, JsonSchema)]
    struct Item {
        id: String,
        cluster: &'static str,
        cost: Option<u32>,
        at: String,
    }

    fn find(query: &str) -> Result<String, String> {
        let Ok(axum::extract::Query(options)) =
            axum::extract::Query::try_from_uri(&format!("/?{query}").parse().unwrap())
        else {
            panic!()
        };
        let mut search = Search::new(options).map_err(|problem| problem.into_parts().1)?;
        for id in 1..=12 {
            let cluster = ["etl", "etl-2", "ML"][id as usize % 3];
            search.take(vec![Item {
                id: format!("n-{id}"),
                cluster,
                cost: (id > 1).then_some(id % 5),
                at: format!("2027-01-{id:02}T02:00:00Z"),
            }]);
        }
        let Json(Page { items, next, total }) = search.finish();
        let ids: Vec<_> = items.iter().map(|item| &item.id[2..]).collect();
        Ok(format!("{} of {}, next {}", ids.join(" "), total.unwrap(), next.unwrap_or_default()))
    }

    #[test]
    fn a_word_matches_in_part_and_a_field_in_whole() {
        assert_eq!(find("search=etl+n-1").unwrap(), "1 10 12 of 3, next ");
        assert_eq!(find("search=cluster:etl").unwrap(), "3 6 9 12 of 4, next ");
        assert_eq!(find("search=ml+cost:0,3").unwrap(), "5 8 of 2, next ");
        assert_eq!(find("search=cost%3E3").unwrap(), "4 9 of 2, next ");
        assert_eq!(find("search=cost:null").unwrap(), "1 of 1, next ");
        assert_eq!(find("search=id:n-1*").unwrap(), "1 10 11 12 of 4, next ");
        assert_eq!(find("search=at%3E2027-01-11").unwrap(), "11 12 of 2, next ");
        assert_eq!(find("search=at%3E2026").unwrap(), find("search=").unwrap());
        assert!(find("search=clutser:etl").unwrap_err().contains("is not one of at, cluster"));
    }

    #[test]
    fn pages_follow_one_order_with_gaps_last() {
        assert_eq!(find("sort=-id&limit=4").unwrap(), "12 11 10 9 of 12, next 4");
        assert_eq!(find("sort=-cost&limit=2&cursor=1").unwrap(), "9 3 of 12, next 3");
        assert_eq!(find("sort=cost&limit=5&cursor=10").unwrap(), "9 1 of 12, next ");
        assert!(find("sort=price").unwrap_err().contains("is not one of"));
    }
}
