//! Hands long listings to the component a page at a time, so that no request waits for the whole of one.

use std::collections::VecDeque;
use std::vec;

use crate::model::contract::{Extension, ListedInstance};

/// On the last instance of every page but the last.
pub const MORE: &str = "more";

pub const PAGE: usize = 2000;

/// Each with its call.
#[derive(Default)]
pub struct Listings(VecDeque<(u64, vec::IntoIter<ListedInstance>)>);

impl Listings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, call: u64, listing: Vec<ListedInstance>) {
        self.0.push_back((call, listing.into_iter()));
    }

    pub fn next_page(&mut self) -> Option<(u64, Vec<ListedInstance>)> {
        let (call, mut rest) = self.0.pop_front()?;
        let mut page: Vec<_> = rest.by_ref().take(PAGE).collect();
        if let Some(last) = page.last_mut().filter(|_| rest.len() > 0) {
            last.extensions.push(Extension::flag(MORE));
            self.0.push_front((call, rest));
        }
        Some((call, page))
    }
}
