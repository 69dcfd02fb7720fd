//! A viewer's place in a channel, and how it moves.

use bytes::Bytes;
use ovation_protocol::limits::{DEFAULT_HISTORY, HISTORY};
use ovation_protocol::v1::{Error, Position};

/// What a viewer has of a channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub(super) place: u64,
    pub(super) totals: u64,
    pub(super) state: u32,
    pub(super) gap: bool,
    pub(super) nudged: bool,
}

impl Cursor {
    /// Whether this lacks something of `latest` that should go out at once.
    pub fn lacks_news(&self, latest: &Self) -> bool {
        self.place < latest.place || self.state < latest.state || self.gap || self.nudged
    }

    pub fn lacks(&self, latest: &Self) -> bool {
        self.lacks_news(latest) || self.totals < latest.totals
    }

    /// Asks for a batch even if it is empty, for the sake of its offset.
    pub fn nudge(&mut self) {
        self.nudged = true;
    }
}

/// How a viewer wants a room to begin.
#[derive(Clone, Copy)]
pub struct Start {
    pub resume: Option<Position>,
    pub history: u32,
}

/// How a room does begin for a viewer.
pub struct Opening {
    pub cursor: Cursor,
    pub position: Position,
    pub live_after: u64,
}

impl Start {
    pub fn new(resume: Option<Position>, history: Option<u32>) -> Result<Self, Error> {
        match history.unwrap_or(DEFAULT_HISTORY) {
            history @ ..=HISTORY => Ok(Self { resume, history }),
            history => Err(Error::invalid(format!(
                "{history} recent items were asked for; the limit is {HISTORY}"
            ))),
        }
    }
}

/// One WebSocket frame with all that a viewer lacked of a channel.
#[derive(Clone)]
pub struct Frame {
    pub bytes: Bytes,
    /// The viewer's cursor once it has the frame.
    pub reached: Cursor,
    pub items: u64,
    pub gap: bool,
}
