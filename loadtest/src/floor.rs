//! The floor: a server that only writes ready bytes to its sockets. It takes in no danmu, since it
//! knows the schedule, and it checks no token. What it costs is what the kernel costs.
//!
//! It reads its orders from standard input, prints its port, and starts at the next line.

use std::io::{BufRead, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use ovation_protocol::v1::{Batch, Item, Joined, Reply, ServerFrame, item, reply, server_frame};
use ovation_protocol::{Encoding, unix_ms, unix_us};
use tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};

use crate::schedule::Schedule;

/// How many sockets get the same frame before the clock is read again.
const GROUP: usize = 64;

struct ChooseProto;

impl Callback for ChooseProto {
    fn on_request(self, _: &Request, mut response: Response) -> Result<Response, ErrorResponse> {
        response.headers_mut().insert(
            "sec-websocket-protocol",
            Encoding::Proto.subprotocol().parse().expect("it is ASCII"),
        );
        Ok(response)
    }
}

pub fn serve() -> anyhow::Result<()> {
    let mut orders = std::io::stdin().lock().lines();
    let mut order =
        || orders.next().context("the load test has gone")?.map_err(anyhow::Error::from);
    let (schedule, viewers): (Schedule, usize) = serde_json::from_str(&order()?)?;
    let (mut bytes, mut starts) = (Vec::new(), vec![0]);
    for number in 0..schedule.count {
        let item = Item {
            offset: u64::from(number) + 1,
            time_ms: unix_ms(),
            body: Some(item::Body::Danmu(schedule.danmu(number))),
        };
        bytes.extend(Encoding::Proto.piece(&item));
        starts.push(bytes.len());
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    let mut sockets = listener
        .incoming()
        .take(viewers)
        .map(|socket| welcome(socket?))
        .collect::<anyhow::Result<Vec<_>>>()?;

    std::thread::sleep(Duration::from_micros(order()?.parse::<u64>()?.saturating_sub(unix_us())));
    let start = Instant::now();
    let mut groups: Vec<_> = sockets.chunks_mut(GROUP).map(|sockets| (sockets, 0)).collect();
    let mut frame = Vec::new();
    while let Some(least) =
        groups.iter().map(|(_, sent)| *sent).min().filter(|least| *least < schedule.count)
    {
        std::thread::sleep(schedule.due_at(least).saturating_sub(start.elapsed()));
        for (sockets, sent) in &mut groups {
            let due = schedule.due_by(start.elapsed());
            if due > *sent {
                let head =
                    Batch { room: schedule.room.clone(), offset: due.into(), ..Batch::default() };
                frame.clear();
                Encoding::Proto.write_batch(
                    &head,
                    [&bytes[starts[*sent as usize]..starts[due as usize]]].into_iter(),
                    &mut frame,
                );
                sockets.iter_mut().try_for_each(|socket| socket.write_all(&frame))?;
                *sent = due;
            }
        }
    }
    // The sockets stay open until the load test has read them.
    order().map(drop)
}

fn welcome(socket: TcpStream) -> anyhow::Result<TcpStream> {
    socket.set_nodelay(true)?;
    let mut socket =
        tungstenite::accept_hdr(socket, ChooseProto).map_err(|error| anyhow!("{error}"))?;
    socket.read()?;
    let joined = Reply { id: 0, result: Some(reply::Result::Joined(Joined::default())) };
    socket.send(
        Encoding::Proto
            .encode(&ServerFrame { message: Some(server_frame::Message::Reply(joined)) })
            .into(),
    )?;
    Ok(socket.into_inner())
}
