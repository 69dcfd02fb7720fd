//! A deployment as the load test reaches it.

use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::Args;
use futures_util::{SinkExt, StreamExt};
use jsonwebtoken::{EncodingKey, Header};
use ovation_protocol::v1::client_frame::Request;
use ovation_protocol::v1::{ClientFrame, Hello, Join, Reply, ServerFrame, reply, server_frame};
use ovation_protocol::{Encoding, unix_ms};
use prost::Message as _;
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};
use tokio_tungstenite::WebSocketStream;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientRequestBuilder, Message};

pub const PATIENCE: Duration = Duration::from_secs(10);
/// The first byte of a frame that holds a reply: field 1, length-delimited.
const REPLY_TAG: u8 = 0x0A;

#[derive(Args, Clone, Default)]
pub struct Address {
    /// A gateway, as http://host:port; can be repeated. Danmu are sent to the first, and watched on the others
    #[arg(long, value_name = "URL")]
    pub url: Vec<Url>,
    /// The deployment's API key
    #[arg(long, env = "OVATION_API_KEY", hide_env_values = true)]
    pub api_key: Option<String>,
    /// The deployment's HS256 secret, to sign the viewers' tokens
    #[arg(long, env = "OVATION_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: Option<String>,
}

pub struct Deployment {
    urls: Vec<Url>,
    api_key: String,
    signing_key: EncodingKey,
    http: reqwest::Client,
}

impl Deployment {
    pub fn new(Address { url: urls, api_key, jwt_secret }: Address) -> anyhow::Result<Self> {
        ensure!(
            !urls.is_empty() && urls.iter().all(|url| url.scheme() == "http"),
            "give each --url as http://host:port"
        );
        Ok(Self {
            urls,
            api_key: api_key.context("give --api-key or OVATION_API_KEY")?,
            signing_key: EncodingKey::from_secret(
                jwt_secret.context("give --jwt-secret or OVATION_JWT_SECRET")?.as_bytes(),
            )?,
            http: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .timeout(PATIENCE)
                .build()?,
        })
    }

    /// The node of a viewer: any but the first, if there are others.
    pub fn viewers_node(&self, viewer: u32) -> u32 {
        viewer.checked_rem(self.urls.len() as u32 - 1).map_or(0, |other| other + 1)
    }

    fn url(&self, node: u32) -> &Url {
        &self.urls[node as usize % self.urls.len()]
    }

    pub fn get(&self, node: u32, path: &str) -> RequestBuilder {
        self.http.get(format!("{}v1/{path}", self.url(node))).bearer_auth(&self.api_key)
    }

    pub fn post(&self, node: u32, path: &str, body: &Value) -> RequestBuilder {
        self.http.post(format!("{}v1/{path}", self.url(node))).bearer_auth(&self.api_key).json(body)
    }

    pub fn hello(&self, user: &str) -> Request {
        let claims = json!({"sub": user, "exp": unix_ms() / 1000 + 24 * 3600});
        let token = jsonwebtoken::encode(&Header::default(), &claims, &self.signing_key)
            .expect("HS256 signs anything");
        Request::Hello(Hello { token, ..Hello::default() })
    }

    fn dial(&self, node: u32) -> anyhow::Result<(TcpStream, ClientRequestBuilder)> {
        let url = self.url(node);
        let stream = TcpStream::connect(&*url.socket_addrs(|| None)?)
            .with_context(|| format!("cannot connect to {url}"))?;
        stream.set_nodelay(true)?;
        // Thousands of closed sockets would otherwise hold their ports through the next run.
        socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
        let uri = format!("ws://{}/v1/ws", url.authority()).parse()?;
        Ok((
            stream,
            ClientRequestBuilder::new(uri).with_sub_protocol(Encoding::Proto.subprotocol()),
        ))
    }

    /// A socket that has said hello and asked to join, and of which nothing has been read. It blocks.
    pub fn viewer(&self, index: u32, room: &str) -> anyhow::Result<TcpStream> {
        let (stream, request) = self.dial(self.viewers_node(index))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let (mut socket, _) =
            tungstenite::client::client_with_config(request, stream, Some(small_buffers()))
                .context("a viewer was refused")?;
        socket.write(frame(1, "", self.hello(&format!("viewer-{index}"))))?;
        socket.send(frame(2, "", join(room, Some(0))))?;
        Ok(socket.into_inner())
    }

    /// A socket that has been welcomed as `user`.
    pub async fn socket(&self, node: u32, user: &str) -> anyhow::Result<Socket> {
        let (stream, request) = self.dial(node)?;
        stream.set_nonblocking(true)?;
        let stream = tokio::net::TcpStream::from_std(stream)?;
        let mut socket = Socket(
            tokio_tungstenite::client_async_with_config(request, stream, Some(small_buffers()))
                .await?
                .0,
        );
        socket.ask(self.hello(user)).await?;
        Ok(socket)
    }
}

fn small_buffers() -> WebSocketConfig {
    WebSocketConfig::default().read_buffer_size(8 * 1024)
}

pub fn frame(id: u32, request_id: &str, request: Request) -> Message {
    Message::binary(
        ClientFrame { id, request_id: request_id.into(), request: Some(request) }.encode_to_vec(),
    )
}

pub fn join(room: &str, history: Option<u32>) -> Request {
    Request::Join(Join { room: room.into(), resume: None, history })
}

pub async fn answer_of(request: RequestBuilder) -> anyhow::Result<Value> {
    let response = request.send().await?;
    let (status, body) = (response.status(), response.text().await?);
    ensure!(status.is_success(), "the API answered {status}: {body}");
    Ok(serde_json::from_str(&body)?)
}

pub struct Socket(pub WebSocketStream<tokio::net::TcpStream>);

impl Socket {
    async fn payload(&mut self) -> anyhow::Result<tungstenite::Bytes> {
        loop {
            match self.0.next().await.context("the socket ended")?? {
                Message::Binary(payload) => return Ok(payload),
                Message::Close(reason) => bail!("the server closed the socket: {reason:?}"),
                _ => {}
            }
        }
    }

    pub async fn message(&mut self) -> anyhow::Result<server_frame::Message> {
        ServerFrame::decode(self.payload().await?)?.message.context("a frame is empty")
    }

    /// The next reply. Batches are the viewers' to check, and are not decoded here.
    pub async fn reply(&mut self) -> anyhow::Result<Reply> {
        loop {
            let payload = self.payload().await?;
            if payload.first() == Some(&REPLY_TAG)
                && let Some(server_frame::Message::Reply(reply)) =
                    ServerFrame::decode(payload)?.message
            {
                return Ok(reply);
            }
        }
    }

    /// Sends a request while no other is in flight, and fails if it is refused.
    pub async fn ask(&mut self, request: Request) -> anyhow::Result<()> {
        self.0.send(frame(1, "", request)).await?;
        match tokio::time::timeout(PATIENCE, self.reply()).await.context("no reply came")??.result {
            Some(reply::Result::Error(refusal)) => Err(refusal.into()),
            _ => Ok(()),
        }
    }
}
