//! The bus of a single node: a counter and a call.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::ready;
use ovation_protocol::v1::{Item, Sent, Signal};
use ovation_protocol::{Id, RequestKey, unix_ms};
use parking_lot::Mutex;

use super::archiver::Archiver;
use crate::{Bus, Receipt, Repeats, Sink, Stream};

pub struct LocalBus {
    stream: Arc<Stream>,
    sink: Arc<dyn Sink>,
    archiver: Option<Arc<Archiver>>,
    /// Held while an item is numbered and delivered, which is what gives the one order.
    offsets: Mutex<Repeats<u64>>,
}

impl LocalBus {
    pub fn new(epoch: u64, sink: Arc<dyn Sink>, archiver: Option<Arc<Archiver>>) -> Self {
        let stream = Stream::new(epoch);
        stream.set_live(true);
        Self { stream, sink, archiver, offsets: Mutex::default() }
    }
}

impl Bus for LocalBus {
    fn follow(&self, _room: &Id) -> Arc<Stream> {
        self.stream.clone()
    }

    fn publish(&self, room: &Id, item: Item, request: Option<RequestKey>) -> Receipt<Sent> {
        let mut offsets = self.offsets.lock();
        let next = self.stream.through() + 1;
        let offset = offsets.check(request, item.time_ms, next).unwrap_or_else(|| {
            let item = Item { offset: next, ..item };
            if let Some(archiver) = &self.archiver {
                archiver.keep(room, &item);
            }
            self.sink.item(&self.stream, room, item);
            self.stream.advance(next);
            next
        });
        ready(Ok(self.stream.sent(offset))).boxed()
    }

    fn recall(&self, _room: &Id, request: RequestKey) -> Option<Sent> {
        self.offsets.lock().recall(request, unix_ms()).map(|offset| self.stream.sent(offset))
    }

    fn signal(&self, signal: Signal) {
        self.sink.signal(signal);
    }

    fn is_delivering(&self) -> bool {
        true
    }

    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}
