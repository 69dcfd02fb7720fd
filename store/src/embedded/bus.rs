//! The bus of a single node: a counter and a call.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::ready;
use ovation_protocol::v1::{Item, Position, Sent, Signal};
use ovation_protocol::{Id, RequestKey, unix_ms};
use parking_lot::Mutex;

use super::archiver::Archiver;
use super::journal::Journal;
use crate::{Bus, Receipt, Repeats, Sink, Stream};

pub struct LocalBus {
    stream: Arc<Stream>,
    sink: Arc<dyn Sink>,
    archiver: Option<Arc<Archiver>>,
    /// Held while an item is numbered and delivered, which is what gives the one order.
    requests: Mutex<(Journal, Repeats<Position>)>,
}

impl LocalBus {
    pub fn new(
        epoch: u64,
        requests: (Journal, Repeats<Position>),
        sink: Arc<dyn Sink>,
        archiver: Option<Arc<Archiver>>,
    ) -> Self {
        let stream = Stream::new(epoch);
        stream.set_live(true);
        Self { stream, sink, archiver, requests: Mutex::new(requests) }
    }
}

impl Bus for LocalBus {
    fn follow(&self, _room: &Id) -> Arc<Stream> {
        self.stream.clone()
    }

    fn publish(&self, room: &Id, item: Item, request: Option<RequestKey>) -> Receipt<Sent> {
        let (journal, repeats) = &mut *self.requests.lock();
        let next = self.stream.position(self.stream.through() + 1);
        let position = repeats.check(request, item.time_ms, next).unwrap_or_else(|| {
            // A full disk must not stop the room. It costs only the memory of this id over a restart.
            if request.is_some_and(|request| journal.note(request, item.time_ms, next).is_err()) {
                metrics::counter!("ovation_journal_errors_total").increment(1);
            }
            let item = Item { offset: next.offset, ..item };
            if let Some(archiver) = &self.archiver {
                archiver.keep(room, &item);
            }
            self.sink.item(&self.stream, room, item);
            self.stream.advance(next.offset);
            next
        });
        ready(Ok(Sent { position: Some(position) })).boxed()
    }

    fn recall(&self, _room: &Id, request: RequestKey) -> Option<Sent> {
        let position = self.requests.lock().1.recall(request, unix_ms())?;
        Some(Sent { position: Some(position) })
    }

    fn signal(&self, signal: Signal) {
        self.sink.signal(signal);
    }

    fn is_delivering(&self) -> bool {
        true
    }

    fn is_congested(&self, _room: &str) -> bool {
        false
    }

    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}
