//! An outside scheduler that has registered for offers.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::base::Millis;
use crate::model::{Placement, Resources, Tenant};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Framework {
    pub tenant: Tenant,
    pub placement: Rc<Placement>,
    pub minimum: Resources,
    pub offer_timeout: Millis,
}
