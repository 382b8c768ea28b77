//! What the plugin says of each script under `-lory-write-counts`: one JSON object a line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counted {
    pub script: String,
    pub source: Prediction,
    pub plan: Prediction,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prediction {
    pub cycles: f64,
    /// For each weight of the cost model, by name, the derivative of `cycles` with respect to that weight.
    pub counts: BTreeMap<String, f64>,
}
