//! Checks and times all that the viewers receive.
//!
//! Tens of millions of deliveries a second cannot each be decoded on one core. So an item is
//! decoded when it first arrives, and every other viewer's copy is compared with those bytes.

use std::sync::Arc;
use std::time::Duration;

use hdrhistogram::Histogram;
use ovation_protocol::v1::{Batch, Item, ServerFrame, item, reply, server_frame};
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, decode_varint, skip_field};

use crate::report::{Kind, Mismatch, histogram};
use crate::schedule::Schedule;

/// Deliveries that are this close together are timed together, at the latest of them.
const TIMED_TOGETHER: Duration = Duration::from_micros(500);
const BATCH_FIELD_OF_FRAME: u32 = 2;
const ITEMS_FIELD_OF_BATCH: u32 = 6;

type Fault = (Kind, String);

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

pub struct Checker {
    schedule: Arc<Schedule>,
    /// The room's one order, as offsets and danmu numbers, set by whoever gets each first.
    order: Vec<(u64, u32)>,
    is_in_order: Vec<bool>,
    /// The items of `order` as they came, and where each begins and the last ends.
    wire: Vec<u8>,
    starts: Vec<usize>,
    /// Where in `order` the deliveries that are not yet timed begin (+1) and end (-1).
    untimed: Vec<(usize, i64)>,
    untimed_since: Duration,
    last_at: Duration,
    latencies: Histogram<u64>,
    mismatches: Vec<Mismatch>,
}

impl Checker {
    pub fn new(schedule: Arc<Schedule>) -> Self {
        Self {
            is_in_order: vec![false; schedule.count as usize],
            schedule,
            order: Vec::new(),
            wire: Vec::new(),
            starts: vec![0],
            untimed: Vec::new(),
            untimed_since: Duration::ZERO,
            last_at: Duration::ZERO,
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

    fn check(&mut self, viewer: &mut Viewer, payload: &[u8], at: Duration) -> Result<(), Fault> {
        let Some((head, items)) = split_batch(payload) else {
            if let Some(server_frame::Message::Reply(reply)) =
                ServerFrame::decode(payload).map_err(damaged)?.message
            {
                viewer.has_joined |= matches!(reply.result, Some(reply::Result::Joined(_)));
                if let Some(reply::Result::Error(refusal)) = reply.result {
                    return Err((Kind::Completeness, format!("a viewer was refused: {refusal}")));
                }
            }
            return Ok(());
        };
        let head = Batch::decode(head).map_err(damaged)?;
        if head.gap {
            return Err((Kind::Completeness, "a viewer was told of a gap".into()));
        }
        let taps = head.totals.and_then(|totals| totals.taps).unwrap_or(viewer.taps);
        if taps < viewer.taps {
            return Err((
                Kind::Taps,
                format!("a viewer's total fell from {} to {taps}", viewer.taps),
            ));
        }
        let seen = self.check_items(items, viewer.seen)?;
        if at.abs_diff(self.untimed_since) > TIMED_TOGETHER {
            self.record();
            self.untimed_since = at;
        }
        self.untimed.extend([(viewer.seen, 1), (seen, -1)]);
        (viewer.seen, viewer.taps, self.last_at) = (seen, taps, at);
        Ok(())
    }

    /// Returns how many danmu a viewer who had seen `from` has seen with `items`.
    fn check_items(&mut self, items: &[u8], from: usize) -> Result<usize, Fault> {
        let expected = &self.wire[self.starts[from]..];
        let (known, mut new) = items.split_at(items.len().min(expected.len()));
        let reached = self.starts[from..]
            .binary_search(&(self.starts[from] + known.len()))
            .ok()
            .filter(|_| expected.starts_with(known));
        let reached = reached.ok_or_else(|| {
            (Kind::Order, format!("two viewers got different items from place {from} on"))
        })?;
        if new.is_empty() {
            return Ok(from + reached);
        }
        while !new.is_empty() {
            let before = new;
            decode_key(&mut new).map_err(damaged)?;
            self.append(Item::decode_length_delimited(&mut new).map_err(damaged)?)?;
            self.wire.extend_from_slice(&before[..before.len() - new.len()]);
            self.starts.push(self.wire.len());
        }
        Ok(self.order.len())
    }

    fn append(&mut self, Item { offset, body, .. }: Item) -> Result<(), Fault> {
        let number = match body {
            Some(item::Body::Danmu(danmu)) => danmu.video_ms.filter(|number| {
                *number < self.schedule.count && self.schedule.is_danmu(*number, &danmu)
            }),
            _ => None,
        };
        let number = number.ok_or_else(|| {
            (Kind::Completeness, format!("the item at offset {offset} is none that was sent"))
        })?;
        if std::mem::replace(&mut self.is_in_order[number as usize], true) {
            return Err((Kind::Order, format!("danmu {number} came twice")));
        }
        if self.order.last().is_some_and(|(last, _)| *last >= offset) {
            return Err((Kind::Order, format!("offset {offset} came after a later one")));
        }
        self.order.push((offset, number));
        Ok(())
    }

    fn record(&mut self) {
        self.untimed.sort_unstable();
        let (mut place, mut copies) = (0, 0);
        for (edge, change) in self.untimed.drain(..) {
            for (_, number) in self.order[place..edge].iter().take_while(|_| copies > 0) {
                let latency = self.last_at.saturating_sub(self.schedule.due_at(*number));
                self.latencies.saturating_record_n(latency.as_micros() as u64, copies as u64);
            }
            (place, copies) = (edge, copies + change);
        }
    }

    /// Judges the end state against what the senders were told, and the `taps` that were taken.
    pub fn finish<'a>(
        mut self,
        viewers: impl Iterator<Item = &'a Viewer>,
        outcomes: &[Outcome],
        taps: u64,
    ) -> (Histogram<u64>, Vec<Mismatch>) {
        self.record();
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

fn damaged(error: prost::DecodeError) -> Fault {
    (Kind::Completeness, format!("a frame is damaged: {error}"))
}

/// A batch's other fields, and its items, which come last. Nothing if the frame is no batch.
fn split_batch(mut frame: &[u8]) -> Option<(&[u8], &[u8])> {
    decode_key(&mut frame).ok().filter(|(field, _)| *field == BATCH_FIELD_OF_FRAME)?;
    decode_varint(&mut frame).ok().filter(|length| *length == frame.len() as u64)?;
    let (mut items, mut rest) = (frame, frame);
    while let Some((field, kind)) =
        decode_key(&mut rest).ok().filter(|(field, _)| *field != ITEMS_FIELD_OF_BATCH)
    {
        skip_field(kind, field, &mut rest, DecodeContext::default()).ok()?;
        items = rest;
    }
    Some(frame.split_at(frame.len() - items.len()))
}
