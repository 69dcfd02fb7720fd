//! Those who send: danmu, taps and likes. Each keeps count of what it was told.

pub mod danmu;
pub mod likes;
pub mod taps;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::client::{Deployment, Socket, join};

/// `count` sockets of the users that `user` names, on the nodes that `node` names, in `room` if given.
async fn connect(
    deployment: &Deployment,
    count: u32,
    room: Option<&str>,
    node: fn(u32) -> u32,
    user: impl Fn(u32) -> String,
) -> anyhow::Result<Vec<Socket>> {
    let connect = async |index| {
        let mut socket = deployment.socket(node(index), &user(index)).await?;
        if let Some(room) = room {
            socket.ask(join(room, Some(0))).await?;
        }
        Ok(socket)
    };
    stream::iter(0..count).map(connect).buffered(32).try_collect().await
}
