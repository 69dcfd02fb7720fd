//! Viewers' sockets. Each belongs to one worker thread, which owns all its state, so there is no
//! task, lock or queue for a viewer.

mod admission;
mod audience;
mod connection;
mod hello;
mod liveness;
mod mailbox;
mod outbox;
mod replies;
mod requests;
mod subscriptions;
mod sweep;
mod transport;
mod upgrade;
mod worker;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use admission::Admission;
pub use mailbox::Command;
use mailbox::Mailbox;
pub use transport::IntoTransport;
pub use upgrade::upgrade;
use worker::Worker;

use crate::node::Node;

/// The way to a node's workers.
pub struct Workers {
    mailboxes: Vec<Arc<Mailbox>>,
    next: AtomicUsize,
}

/// A worker that has yet to be started.
pub struct Unstarted(mio::Poll, Arc<Mailbox>);

impl Workers {
    pub fn new(count: usize) -> io::Result<(Self, Vec<Unstarted>)> {
        let mut unstarted = Vec::new();
        for _ in 0..count {
            let poll = mio::Poll::new()?;
            let mailbox = Mailbox::new(poll.registry())?;
            unstarted.push(Unstarted(poll, mailbox));
        }
        let mailboxes = unstarted.iter().map(|worker| worker.1.clone()).collect();
        Ok((Self { mailboxes, next: AtomicUsize::new(0) }, unstarted))
    }

    /// Deals sockets out in turn, which spreads every large room over all cores.
    fn adopt(&self, arrival: mailbox::Arrival) {
        let index = self.next.fetch_add(1, Relaxed) % self.mailboxes.len();
        self.mailboxes[index].send(Command::Adopt(Box::new(arrival)));
    }

    pub fn tell_all(&self, command: impl Fn() -> Command) {
        self.mailboxes.iter().for_each(|mailbox| mailbox.send(command()));
    }
}

impl Unstarted {
    /// Runs the worker on a thread of its own. The handle finishes when the worker has drained.
    pub fn start(self, node: Arc<Node>) -> tokio::task::JoinHandle<()> {
        tokio::task::spawn_blocking(move || Worker::new(node, self.0, self.1).run())
    }
}
