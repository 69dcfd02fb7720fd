//! Rate limits that hold over all nodes.
//!
//! Each node decides alone, and tells the others what it spent once that reaches an eighth of the
//! burst. Debts are carried, so over time the rate is exact; in a moment, each node can let one
//! burst through. Light users, who are nearly all, cause little or no talk.

use std::collections::HashMap;
use std::time::Duration;

use ovation_protocol::fingerprint;
use ovation_protocol::v1::Spending;

use super::{Bucket, Rate};

/// How long a settled account is kept, in case its unreported spending grows.
const LINGER_US: u64 = 5_000_000;

/// Who or what a limit is kept for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Account(pub(super) u64);

impl Account {
    pub fn named(parts: &[&str]) -> Self {
        Self(fingerprint(parts))
    }

    /// One of several accounts of the same owner, without hashing its name again.
    pub fn sub(self, purpose: u64) -> Self {
        Self(self.0.wrapping_add(purpose))
    }
}

#[derive(Clone, Copy)]
pub struct Charge {
    pub account: Account,
    pub rate: Rate,
    pub units: u64,
}

#[derive(Default)]
struct Balance {
    bucket: Bucket,
    unreported_ns: u64,
}

#[derive(Default)]
pub struct Accounts {
    balances: HashMap<Account, Balance>,
    to_report: HashMap<Account, u64>,
}

impl Accounts {
    /// How long until `charge` can be paid: zero if it can now.
    pub fn wait(&self, charge: Charge, now_us: u64) -> Duration {
        let balance = self.balances.get(&charge.account);
        balance.map_or(Duration::ZERO, |balance| {
            balance.bucket.wait(charge.rate, charge.units, now_us)
        })
    }

    pub fn pay(&mut self, Charge { account, rate, units }: Charge, now_us: u64) {
        let balance = self.balances.entry(account).or_default();
        balance.bucket.spend(rate, units, now_us);
        balance.unreported_ns += units * rate.unit_ns;
        if balance.unreported_ns >= rate.burst_ns / 8 {
            *self.to_report.entry(account).or_default() +=
                std::mem::take(&mut balance.unreported_ns);
        }
    }

    pub fn take_report(&mut self) -> Vec<Spending> {
        self.to_report
            .drain()
            .map(|(account, nanos)| Spending { account: account.0, micros: nanos / 1000 })
            .collect()
    }

    /// Takes in what another node spent.
    pub fn hear(&mut self, spending: &[Spending], now_us: u64) {
        for spent in spending {
            self.balances
                .entry(Account(spent.account))
                .or_default()
                .bucket
                .owe(spent.micros * 1000, now_us);
        }
    }

    pub fn prune(&mut self, now_us: u64) {
        self.balances
            .retain(|_, balance| balance.bucket.debt_ns(now_us.saturating_sub(LINGER_US)) > 0);
        self.balances.shrink_to(self.balances.len() * 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_nodes_together_keep_to_one_rate() {
        let rate = Rate::per_second(200, Duration::from_secs(1)).unwrap();
        let charge = Charge { account: Account::named(&["room"]), rate, units: 1 };
        let mut nodes: [Accounts; 3] = Default::default();
        let mut accepted = 0;
        for now_us in (0..60_000_000).step_by(1000) {
            for node in &mut nodes {
                if node.wait(charge, now_us).is_zero() {
                    node.pay(charge, now_us);
                    accepted += 1;
                }
            }
            for from in (0..3).filter(|_| now_us % 100_000 == 0) {
                let report = nodes[from].take_report();
                (0..3).filter(|to| *to != from).for_each(|to| nodes[to].hear(&report, now_us));
            }
        }
        assert!((12_000..12_400).contains(&accepted), "{accepted}");
        nodes[0].prune(70_000_000);
        assert!(nodes[0].balances.is_empty());
    }
}
