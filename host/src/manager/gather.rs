//! Lists with a filter that the component lacks.

use crate::model::error::Error;

/// Other requests are served between pages.
const PAGE: u32 = 1024;

/// The first `limit` items that are wanted. `page_after` reads up to so many items that follow the last one.
pub(crate) async fn gather<T, Page: Future<Output = Result<Vec<T>, Error>>>(
    limit: u32,
    page_after: impl Fn(Option<&T>, u32) -> Page,
    is_wanted: impl Fn(&T) -> bool,
) -> Result<Vec<T>, Error> {
    let (mut found, mut size) = (Vec::new(), limit.min(PAGE));
    let mut next = page_after(None, size);
    loop {
        let page = next.await?;
        let is_last = page.len() < size as usize;
        (next, size) = (page_after(page.last(), PAGE), PAGE);
        found.extend(page.into_iter().filter(&is_wanted).take(limit as usize - found.len()));
        if is_last || found.len() == limit as usize {
            return Ok(found);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_reads_on_until_it_has_enough_or_there_is_no_more() {
        let page_after = |last: Option<&u32>, size| {
            std::future::ready(Ok((last.map_or(0, |last| last + 1)..5000).take(size as usize).collect()))
        };
        let rare = async |limit| gather(limit, page_after, |number| number % 2000 == 1).await.unwrap();
        assert_eq!([rare(0).await, rare(2).await, rare(u32::MAX).await], [vec![], vec![1, 2001], vec![1, 2001, 4001]]);
    }
}
