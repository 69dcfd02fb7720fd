//! What a measurement found, as a table and as JSON.

use std::fmt;

use hdrhistogram::Histogram;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// A broken guarantee.
#[derive(Debug, Serialize)]
pub struct Mismatch {
    pub kind: Kind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Order,
    Completeness,
    Taps,
    Marks,
}

#[derive(Default)]
pub struct Report {
    figures: Vec<(String, f64)>,
    pub mismatches: Vec<Mismatch>,
}

/// Latencies in microseconds, from one to an hour, to three digits.
pub fn histogram() -> Histogram<u64> {
    Histogram::new_with_bounds(1, 3_600_000_000, 3).expect("the bounds are valid")
}

pub fn quantile_ms(latencies: &Histogram<u64>, quantile: f64) -> f64 {
    latencies.value_at_quantile(quantile) as f64 / 1000.0
}

impl Report {
    pub fn add(&mut self, name: impl Into<String>, value: f64) {
        self.figures.push((name.into(), value));
    }

    pub fn add_latencies(&mut self, name: &str, latencies: &Histogram<u64>) {
        for (label, quantile) in [("p50", 0.5), ("p99", 0.99), ("max", 1.0)] {
            self.add(format!("{name}_{label}_ms"), quantile_ms(latencies, quantile));
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in &self.figures {
            match value.fract() == 0.0 {
                true => map.serialize_entry(name, &(*value as i64))?,
                false => map.serialize_entry(name, value)?,
            }
        }
        map.serialize_entry("mismatches", &self.mismatches)?;
        map.end()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.figures.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, value) in &self.figures {
            let decimals = if value.fract() == 0.0 || *value >= 1000.0 { 0 } else { 2 };
            writeln!(out, "{:width$}  {value:>12.decimals$}", name.replace('_', " "))?;
        }
        for Mismatch { kind, detail } in &self.mismatches {
            writeln!(out, "MISMATCH ({kind:?}): {detail}")?;
        }
        if self.mismatches.is_empty() { writeln!(out, "no mismatches") } else { Ok(()) }
    }
}
