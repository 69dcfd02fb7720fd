//! The end of a partition's log that SQL or Redis does not have yet.
//!
//! Loading a target is SQL's snapshot plus its records here, so nothing is read from Kafka twice.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use ovation_protocol::Target;
use ovation_store::cluster::redis::Packed;

type Records = VecDeque<Arc<Packed>>;

pub struct Tail {
    /// Every record after this offset is here.
    after: u64,
    records: Records,
    by_target: HashMap<Target, Records>,
    bytes: usize,
}

fn since(records: &Records, offset: u64) -> impl Iterator<Item = &Arc<Packed>> {
    records.range(records.partition_point(|record| record.offset <= offset)..)
}

impl Tail {
    pub fn new(after: u64) -> Self {
        Self { after, records: Records::new(), by_target: HashMap::new(), bytes: 0 }
    }

    pub fn after(&self) -> u64 {
        self.after
    }

    pub fn last(&self) -> u64 {
        self.records.back().map_or(self.after, |record| record.offset)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, record: Packed) {
        let record = Arc::new(record);
        self.bytes += record.bytes();
        self.by_target.entry(record.target.clone()).or_default().push_back(record.clone());
        self.records.push_back(record);
    }

    /// Drops the oldest record if `may_go` says so of its offset.
    pub fn pop_if(&mut self, may_go: impl FnOnce(u64) -> bool) -> bool {
        let Some(record) = self.records.pop_front_if(|record| may_go(record.offset)) else {
            return false;
        };
        (self.after, self.bytes) = (record.offset, self.bytes - record.bytes());
        let of_target = self.by_target.get_mut(&record.target).expect("every record is indexed");
        of_target.pop_front();
        if of_target.is_empty() {
            self.by_target.remove(&record.target);
        }
        true
    }

    pub fn since(&self, offset: u64) -> impl Iterator<Item = &Arc<Packed>> {
        since(&self.records, offset)
    }

    pub fn of_target_since(
        &self,
        target: &Target,
        offset: u64,
    ) -> impl Iterator<Item = &Arc<Packed>> {
        self.by_target.get(target).into_iter().flat_map(move |records| since(records, offset))
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.by_target.keys()
    }
}
