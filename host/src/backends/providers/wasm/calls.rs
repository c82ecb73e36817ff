//! Calls a plugin's exports.

use super::bindings::provider;
use super::pool::Pool;
use crate::model::contract::CallResult;

/// Calls a function of one of the plugin's interfaces. What the arguments name moves into the call.
macro_rules! call {
    ($pool:expr, $name:literal, $interface:ident.$function:ident($($argument:expr),*)) => {
        $pool.call($name, move |super::instance::Instance { store, exports }| {
            Box::pin(async move {
                super::bindings::require(&exports.$interface, stringify!($interface))?.$function(store, $($argument),*).await
            })
        })
    };
}

pub(super) use call;

pub async fn describe(pool: &Pool, ids: Vec<String>) -> CallResult<Vec<provider::Description>> {
    call!(pool, "describe", provider.call_describe(&ids)).await
}
