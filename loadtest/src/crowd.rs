//! The viewers: real sockets, all read by one thread.

use std::io::{Cursor, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use hdrhistogram::Histogram;
use indicatif::ProgressBar;
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, OpCode};

use crate::checker::{Checker, Outcome, Viewer};
use crate::client::{Deployment, PATIENCE};
use crate::report::{Kind, Mismatch};
use crate::schedule::Schedule;

const CONNECTING_AT_ONCE: u32 = 8;
const EVENTS: usize = 1024;
const NAP: Duration = Duration::from_micros(150);
const READ_BYTES: usize = 1 << 20;
/// An empty, masked pong.
const PONG: [u8; 6] = [0x8A, 0x80, 0, 0, 0, 0];

struct Seat {
    socket: TcpStream,
    /// The start of a frame whose end has yet to come.
    partial: Vec<u8>,
    viewer: Viewer,
}

pub struct Crowd {
    poll: Poll,
    events: Events,
    buffer: Vec<u8>,
    seats: Vec<Seat>,
    checker: Checker,
    pub start: Instant,
    pub bytes: u64,
}

impl Crowd {
    /// Returns once every viewer is in the room.
    pub fn gather(
        deployment: &Deployment,
        schedule: Arc<Schedule>,
        viewers: u32,
        progress: &ProgressBar,
    ) -> anyhow::Result<Self> {
        let (poll, events, checker) =
            (Poll::new()?, Events::with_capacity(EVENTS), Checker::new(schedule.clone()));
        let mut crowd = Self {
            poll,
            events,
            buffer: vec![0; READ_BYTES],
            seats: Vec::new(),
            checker,
            start: Instant::now(),
            bytes: 0,
        };
        std::thread::scope(|scope| {
            let (sender, connected) = std::sync::mpsc::sync_channel(64);
            for first in 0..CONNECTING_AT_ONCE {
                let (sender, room) = (sender.clone(), &schedule.room);
                let mut share = (first..viewers).step_by(CONNECTING_AT_ONCE as usize);
                scope.spawn(move || {
                    share.try_for_each(|index| sender.send(deployment.viewer(index, room))).is_ok()
                });
            }
            drop(sender);
            connected.into_iter().try_for_each(|socket| {
                progress.inc(1);
                crowd.seat(socket?)?;
                crowd.read(Duration::ZERO)
            })
        })?;
        let has_joined = |crowd: &Self| {
            crowd.seats.iter().all(|seat| seat.viewer.has_joined || seat.viewer.is_lost)
        };
        ensure!(
            crowd.read_until(PATIENCE, has_joined)?,
            "some viewers got no answer to their join"
        );
        Ok(crowd)
    }

    fn seat(&mut self, socket: std::net::TcpStream) -> std::io::Result<()> {
        socket.set_nonblocking(true)?;
        let mut socket = TcpStream::from_std(socket);
        self.poll.registry().register(&mut socket, Token(self.seats.len()), Interest::READABLE)?;
        self.seats.push(Seat { socket, partial: Vec::new(), viewer: Viewer::default() });
        Ok(())
    }

    /// Reads until `is_done`, which is asked now and then, or for at most `limit`.
    pub fn read_until(
        &mut self,
        limit: Duration,
        mut is_done: impl FnMut(&Self) -> bool,
    ) -> anyhow::Result<bool> {
        const ASK_EVERY: Duration = Duration::from_millis(100);
        let deadline = Instant::now() + limit;
        while !is_done(self) {
            let asked = Instant::now();
            if asked > deadline {
                return Ok(false);
            }
            while asked.elapsed() < ASK_EVERY {
                self.read(ASK_EVERY)?;
                // A reader that waits on its sockets makes every write of the server wake it, which
                // no network would. While data flows, it naps instead.
                if !self.events.is_empty() && self.events.iter().count() < EVENTS {
                    std::thread::sleep(NAP);
                }
            }
        }
        Ok(true)
    }

    /// Whether every viewer has at least `danmu` danmu, the same ones, and a total of `taps`.
    pub fn has_all(&self, danmu: usize, taps: u64) -> bool {
        let danmu = danmu.max(self.checker.delivered());
        self.seats.iter().all(|Seat { viewer, .. }| {
            viewer.is_lost || (viewer.seen == danmu && viewer.taps >= taps)
        })
    }

    pub fn finish(self, outcomes: &[Outcome], taps: u64) -> (Histogram<u64>, Vec<Mismatch>) {
        self.checker.finish(self.seats.iter().map(|seat| &seat.viewer), outcomes, taps)
    }

    fn read(&mut self, wait: Duration) -> anyhow::Result<()> {
        match self.poll.poll(&mut self.events, Some(wait)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            polled => polled?,
        }
        for event in &self.events {
            let seat = &mut self.seats[event.token().0];
            loop {
                match seat.socket.read(&mut self.buffer) {
                    Ok(read @ 1..) => {
                        self.bytes += read as u64;
                        seat.take(&self.buffer[..read], &mut self.checker, self.start.elapsed());
                        if read < READ_BYTES && !event.is_read_closed() {
                            break;
                        }
                    }
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Ok(0) | Err(_) => {
                        break seat.lose(&mut self.checker, "a viewer's socket ended".into());
                    }
                }
            }
        }
        Ok(())
    }
}

impl Seat {
    fn take(&mut self, bytes: &[u8], checker: &mut Checker, at: Duration) {
        let mut joined = std::mem::take(&mut self.partial);
        let mut rest = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        loop {
            let mut cursor = Cursor::new(rest);
            let (header, length) = match FrameHeader::parse(&mut cursor) {
                Ok(Some(parsed)) => parsed,
                Ok(None) => break,
                Err(error) => return self.lose(checker, format!("a frame is damaged: {error}")),
            };
            let Some((payload, after)) =
                rest[cursor.position() as usize..].split_at_checked(length as usize)
            else {
                break;
            };
            rest = after;
            match header.opcode {
                OpCode::Data(_) => checker.receive(&mut self.viewer, payload, at),
                OpCode::Control(Control::Ping) => drop(self.socket.write(&PONG)),
                OpCode::Control(Control::Close) => {
                    self.lose(
                        checker,
                        format!(
                            "a viewer was closed: {}",
                            String::from_utf8_lossy(payload.get(2..).unwrap_or_default())
                        ),
                    );
                }
                OpCode::Control(_) => {}
            }
        }
        self.partial = rest.to_vec();
    }

    fn lose(&mut self, checker: &mut Checker, detail: String) {
        self.viewer.is_lost = true;
        checker.fail(Kind::Completeness, detail);
    }
}
