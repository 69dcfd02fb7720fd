//! Checks and times all that the viewers receive.
//!
//! Tens of millions of deliveries a second cannot each be decoded on one core. Viewers who are
//! swept together get the same bytes, so a frame is decoded once, and its copies are compared.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hdrhistogram::Histogram;
use ovation_protocol::v1::{Batch, ServerFrame, item, reply, server_frame};
use prost::Message;

use crate::report::{Kind, Mismatch, histogram};
use crate::schedule::Schedule;

const REMEMBERED_FRAMES: usize = 16;
/// Copies of a frame that arrive this close together are timed together, at the latest of them.
const TIMED_TOGETHER: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Refused,
    Unknown,
}

#[derive(Default)]
pub struct Viewer {
    pub has_joined: bool,
    /// How many danmu it has received.
    pub seen: usize,
    pub taps: u64,
    /// Its first mismatch was reported, and the rest would only repeat that.
    pub is_lost: bool,
}

/// A batch that was right for a viewer who had seen `from` danmu.
struct Checked {
    payload: Vec<u8>,
    from: usize,
    count: usize,
    taps: Option<u64>,
    copies: u64,
    first_at: Duration,
    last_at: Duration,
}

pub struct Checker {
    schedule: Arc<Schedule>,
    /// The room's one order, as offsets and danmu numbers, set by whoever gets each first.
    order: Vec<(u64, u32)>,
    is_in_order: Vec<bool>,
    recent: VecDeque<Checked>,
    latencies: Histogram<u64>,
    mismatches: Vec<Mismatch>,
}

impl Checker {
    pub fn new(schedule: Arc<Schedule>) -> Self {
        let is_in_order = vec![false; schedule.count as usize];
        Self {
            schedule,
            order: Vec::new(),
            is_in_order,
            recent: VecDeque::new(),
            latencies: histogram(),
            mismatches: Vec::new(),
        }
    }

    pub fn delivered(&self) -> usize {
        self.order.len()
    }

    /// Keeps the first mismatch of each kind.
    pub fn fail(&mut self, kind: Kind, detail: impl Into<String>) {
        if self.mismatches.iter().all(|known| known.kind != kind) {
            self.mismatches.push(Mismatch { kind, detail: detail.into() });
        }
    }

    /// Takes a message that `viewer` received `at` this long after the start.
    pub fn receive(&mut self, viewer: &mut Viewer, payload: &[u8], at: Duration) {
        if !viewer.is_lost
            && let Err((kind, detail)) = self.check(viewer, payload, at)
        {
            viewer.is_lost = true;
            self.fail(kind, detail);
        }
    }

    fn check(
        &mut self,
        viewer: &mut Viewer,
        payload: &[u8],
        at: Duration,
    ) -> Result<(), (Kind, String)> {
        let known = self
            .recent
            .iter()
            .rposition(|checked| checked.from == viewer.seen && checked.payload == payload);
        let index = match known {
            Some(index) => index,
            None => match ServerFrame::decode(payload)
                .map_err(|error| (Kind::Completeness, format!("a frame is damaged: {error}")))?
                .message
            {
                Some(server_frame::Message::Batch(batch)) => {
                    self.check_batch(batch, payload, viewer.seen, at)?
                }
                Some(server_frame::Message::Reply(reply)) => {
                    viewer.has_joined |= matches!(reply.result, Some(reply::Result::Joined(_)));
                    let Some(reply::Result::Error(refusal)) = reply.result else { return Ok(()) };
                    return Err((Kind::Completeness, format!("a viewer was refused: {refusal}")));
                }
                Some(server_frame::Message::Counts(_)) | None => return Ok(()),
            },
        };
        if at > self.recent[index].first_at + TIMED_TOGETHER {
            self.record(index);
            self.recent[index].first_at = at;
        }
        let checked = &mut self.recent[index];
        (checked.copies, checked.last_at, viewer.seen) =
            (checked.copies + 1, at, viewer.seen + checked.count);
        match checked.taps {
            Some(taps) if taps < viewer.taps => {
                return Err((
                    Kind::Taps,
                    format!("a viewer's total fell from {} to {taps}", viewer.taps),
                ));
            }
            taps => viewer.taps = taps.unwrap_or(viewer.taps),
        }
        Ok(())
    }

    /// Returns the batch's place among the recent ones.
    fn check_batch(
        &mut self,
        batch: Batch,
        payload: &[u8],
        from: usize,
        at: Duration,
    ) -> Result<usize, (Kind, String)> {
        if batch.gap {
            return Err((Kind::Completeness, "a viewer was told of a gap".into()));
        }
        for (place, item) in (from..).zip(&batch.items) {
            let danmu =
                if let Some(item::Body::Danmu(danmu)) = &item.body { Some(danmu) } else { None };
            let number = danmu
                .and_then(|danmu| danmu.video_ms)
                .filter(|number| *number < self.schedule.count);
            let Some(number) = number
                .filter(|number| danmu.is_some_and(|danmu| self.schedule.is_danmu(*number, danmu)))
            else {
                return Err((
                    Kind::Completeness,
                    format!("the item at offset {} is none that was sent", item.offset),
                ));
            };
            match self.order.get(place) {
                Some(known) if *known == (item.offset, number) => {}
                Some((_, other)) => {
                    return Err((
                        Kind::Order,
                        format!(
                            "in place {place}, one viewer got danmu {other} and another {number}"
                        ),
                    ));
                }
                None if self.is_in_order[number as usize] => {
                    return Err((Kind::Order, format!("danmu {number} came twice")));
                }
                None if self.order.last().is_some_and(|(last, _)| *last >= item.offset) => {
                    return Err((
                        Kind::Order,
                        format!("offset {} came after a later one", item.offset),
                    ));
                }
                None => {
                    self.is_in_order[number as usize] = true;
                    self.order.push((item.offset, number));
                }
            }
        }
        if self.recent.len() == REMEMBERED_FRAMES {
            self.record(0);
            self.recent.pop_front();
        }
        let taps = batch.totals.and_then(|totals| totals.taps);
        self.recent.push_back(Checked {
            payload: payload.into(),
            from,
            count: batch.items.len(),
            taps,
            copies: 0,
            first_at: at,
            last_at: at,
        });
        Ok(self.recent.len() - 1)
    }

    fn record(&mut self, index: usize) {
        let checked = &mut self.recent[index];
        let copies = std::mem::take(&mut checked.copies);
        for (_, number) in self.order[checked.from..][..checked.count].iter().filter(|_| copies > 0)
        {
            let latency = checked.last_at.saturating_sub(self.schedule.due_at(*number));
            self.latencies.saturating_record_n(latency.as_micros() as u64, copies);
        }
    }

    /// Judges the end state against what the senders were told, and the `taps` that were taken.
    pub fn finish<'a>(
        mut self,
        viewers: impl Iterator<Item = &'a Viewer>,
        outcomes: &[Outcome],
        taps: u64,
    ) -> (Histogram<u64>, Vec<Mismatch>) {
        (0..self.recent.len()).for_each(|index| self.record(index));
        let viewers: Vec<_> = viewers.filter(|viewer| !viewer.is_lost).collect();
        for (number, outcome) in outcomes.iter().enumerate() {
            match (outcome, self.is_in_order[number]) {
                (Outcome::Accepted, false) if !viewers.is_empty() => self.fail(
                    Kind::Completeness,
                    format!("danmu {number} was accepted, and reached nobody"),
                ),
                (Outcome::Refused, true) => self
                    .fail(Kind::Completeness, format!("danmu {number} was refused, and delivered")),
                _ => {}
            }
        }
        for viewer in viewers {
            if viewer.seen < self.order.len() {
                self.fail(
                    Kind::Completeness,
                    format!("a viewer got {} of {} danmu", viewer.seen, self.order.len()),
                );
            }
            if viewer.taps != taps {
                self.fail(
                    Kind::Taps,
                    format!("{taps} taps were sent, and a viewer's total is {}", viewer.taps),
                );
            }
        }
        (self.latencies, self.mismatches)
    }
}
