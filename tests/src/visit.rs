//! A client of Spark's pages that keeps a cookie and follows redirects, as a browser does.

use reqwest::Url;
use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};
use reqwest::redirect::Policy;

use crate::sandbox::Sandbox;

pub struct Visit {
    /// Of the page that it is on.
    pub url: Url,
    pub status: u16,
    pub page: String,
    pub cookie: String,
}

impl Visit {
    /// To the Spark UI of a run or a cluster.
    pub fn to(sandbox: &Sandbox, name: &str) -> Self {
        Self::open(sandbox.json(&["ui", name, "--no-open"])["url"].as_str().unwrap())
    }

    pub fn open(link: &str) -> Self {
        let mut visit = Self { url: link.parse().unwrap(), status: 0, page: String::new(), cookie: String::new() };
        visit.follow(link);
        visit
    }

    /// Returns the page that the link leads to.
    pub fn follow(&mut self, link: &str) -> &str {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = berth_host::internals::http::direct_client().redirect(Policy::none()).build().unwrap();
        let (origin, mut next) = (self.url.origin(), link.to_owned());
        for _ in 0..10 {
            self.url = self.url.join(&next).unwrap();
            assert_eq!(self.url.origin(), origin, "{} leads around Berth", self.url);
            let request = client.get(self.url.clone()).header(COOKIE, &self.cookie);
            let response = runtime.block_on(async { request.send().await }).unwrap();
            let header = |name| response.headers().get(name).map(|value| value.to_str().unwrap().to_owned());
            header(SET_COOKIE).iter().for_each(|cookie| self.cookie = cookie.split(';').next().unwrap().to_owned());
            match header(LOCATION) {
                Some(location) => next = location,
                None => {
                    (self.status, self.page) = (response.status().as_u16(), runtime.block_on(response.text()).unwrap());
                    return &self.page;
                }
            }
        }
        panic!("{link} redirects for ever");
    }

    /// Follows the first link whose markup has `text` after its target.
    pub fn click(&mut self, text: &str) -> &str {
        let mut links =
            self.page.split("href=\"").skip(1).filter_map(|link| link.split_once("</a>")?.0.split_once('"'));
        let link =
            links.find(|(_, rest)| rest.contains(text)).unwrap_or_else(|| panic!("no link {text} in {}", self.page));
        self.follow(&link.0.replace("&amp;", "&"))
    }
}
