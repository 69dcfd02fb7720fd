//! A random ledger, and what it plainly comes to.

use std::collections::{HashMap, HashSet};

use ovation_protocol::v1::{LedgerRecord, MarkChange, MarkKind, TapShard, TargetKind};
use ovation_protocol::{Counts, Id, Target};
use ovation_store::Record;

pub const USERS: [&str; 12] = [
    "0",
    "7",
    "07",
    "8",
    "511",
    "512",
    "4294967296",
    "9223372036854775807",
    "ann",
    "Ann",
    "ann ",
    "观众{1}",
];

pub struct Model {
    pub targets: Vec<Target>,
    pub log: Vec<Record>,
    /// For each record, its target's counts afterwards.
    counts: Vec<Counts>,
    marks: HashSet<(Target, MarkKind, String)>,
    /// Each shard's total and expiry.
    shards: HashMap<(Target, u64), (u64, u64)>,
    taps: HashMap<Target, u64>,
    now_ms: u64,
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let kinds = [
            (TargetKind::Post, "p"),
            (TargetKind::Post, "}{"),
            (TargetKind::User, "p"),
            (TargetKind::Room, "p"),
        ];
        let targets = kinds
            .map(|(kind, id)| Target { kind, id: Id::parse("id", &format!("{id}{seed}")).unwrap() })
            .into();
        let (log, counts, marks, shards, taps) = Default::default();
        Self { targets, log, counts, marks, shards, taps, now_ms: 1_000_000 }
    }

    /// Appends new changes, or those of an earlier record again.
    pub fn append(&mut self, rng: &mut fastrand::Rng) {
        self.now_ms += if rng.u8(..10) == 0 { 20 * 60_000 } else { rng.u64(..30_000) };
        let (target, mut changes) = match rng.choice(&self.log).filter(|_| rng.u8(..5) == 0) {
            Some(earlier) => (earlier.target.clone(), earlier.changes.clone()),
            None => self.new_changes(rng),
        };
        changes.time_us = self.now_ms * 1000;
        for mark in &changes.marks {
            let key = (target.clone(), mark.kind(), mark.user.clone());
            self.marks.remove(&key);
            self.marks.extend(mark.on.then_some(key));
        }
        for shard in &mut changes.taps {
            shard.expires_ms = self.now_ms + 120_000;
            let known = self.shards.entry((target.clone(), shard.id)).or_default();
            let counted = if self.now_ms < known.1 { known.0 } else { 0 };
            *self.taps.entry(target.clone()).or_default() += shard.total.saturating_sub(counted);
            *known = (shard.total.max(counted), shard.expires_ms);
        }
        let mut counts = Counts { version: self.log.len() as u64 + 1, ..Counts::default() };
        counts.values[Counts::TAPS] = self.taps.get(&target).copied().unwrap_or(0);
        self.marks
            .iter()
            .filter(|mark| mark.0 == target)
            .for_each(|mark| counts.values[mark.1.slot()] += 1);
        self.counts.push(counts);
        self.log.push(Record { partition: 0, offset: counts.version, target, changes });
    }

    fn new_changes(&self, rng: &mut fastrand::Rng) -> (Target, LedgerRecord) {
        let (target, mut changes) =
            (rng.choice(&self.targets).unwrap().clone(), LedgerRecord::default());
        for _ in 0..rng.usize(1..8) {
            match rng.choice(target.kind.marks()) {
                Some(&kind) => changes.marks.push(MarkChange {
                    kind: kind.into(),
                    user: rng.choice(USERS).unwrap().into(),
                    on: rng.u8(..5) < 3,
                    request: 0,
                }),
                None => changes.taps.push(TapShard {
                    id: u64::MAX - rng.u64(..4),
                    total: rng.u64(1..1 << 40),
                    expires_ms: 0,
                }),
            }
        }
        (target, changes)
    }

    pub fn is_on(&self, target: &Target, kind: MarkKind, user: &str) -> bool {
        self.marks.contains(&(target.clone(), kind, user.into()))
    }

    /// The target's counts once the log is folded up to `offset`.
    pub fn counts_at(&self, target: &Target, offset: u64) -> Counts {
        let so_far =
            self.log.iter().zip(&self.counts).take_while(|(record, _)| record.offset <= offset);
        so_far
            .filter(|(record, _)| record.target == *target)
            .last()
            .map_or_else(Counts::default, |(_, counts)| *counts)
    }
}
