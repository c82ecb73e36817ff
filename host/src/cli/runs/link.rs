//! A connection that outlasts restarts of the server.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ConstantBuilder};

use crate::cli::client::{Client, ClientError};
use crate::cli::global::Global;
use crate::cli::{discover, print};

const TIMEOUT: Duration = Duration::from_secs(600);
const BACKOFF: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_millis(250)).without_max_times();

pub struct Link<'a> {
    client: Client,
    global: &'a Global,
}

impl<'a> Link<'a> {
    pub fn new(client: Client, global: &'a Global) -> Self {
        Self { client, global }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn global(&self) -> &'a Global {
        self.global
    }

    /// Repeats a call for as long as the server may just be restarting.
    pub async fn persist<T>(
        &mut self,
        call: impl AsyncFn(&Client) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        let mut outcome = call(&self.client).await;
        let give_up_at = Instant::now() + TIMEOUT;
        if let Some(error) = outcome.as_ref().err().filter(|error| error.is_passing()) {
            print::note(&format!("berth: {error}; trying again for {}", humantime::format_duration(TIMEOUT)));
        }
        let mut delays = BACKOFF.build().take_while(|_| Instant::now() < give_up_at);
        while outcome.as_ref().is_err_and(ClientError::is_passing)
            && let Some(delay) = delays.next()
        {
            tokio::time::sleep(delay).await;
            // It may come back on another port, and the old one be anybody's.
            if let Ok(Some(client)) = discover::find(self.global).await {
                self.client = client;
                outcome = call(&self.client).await;
            }
        }
        outcome
    }
}
