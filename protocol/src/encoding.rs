//! The two subprotocols: the same messages, as protobuf or as its canonical JSON.

use prost::Message;
use serde::{Deserialize, Serialize};
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::v1::{ClientFrame, ServerFrame};
use crate::websocket;

/// The parser quotes its input, and a reply must not grow with that.
const CAUSE_CHARS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Proto,
    Json,
}

/// Why a message is no [`ClientFrame`].
#[derive(Debug, PartialEq, Eq)]
pub struct Undecodable {
    /// The frame's id, if it is readable enough to be answered.
    pub id: Option<u32>,
    pub cause: String,
}

impl Encoding {
    pub const ALL: [Self; 2] = [Self::Proto, Self::Json];

    pub fn subprotocol(self) -> &'static str {
        match self {
            Self::Proto => "ovation.v1.proto",
            Self::Json => "ovation.v1.json",
        }
    }

    pub fn opcode(self) -> OpCode {
        match self {
            Self::Proto => OpCode::Data(Data::Binary),
            Self::Json => OpCode::Data(Data::Text),
        }
    }

    pub fn encode(self, message: &(impl Message + Serialize)) -> Vec<u8> {
        match self {
            Self::Proto => message.encode_to_vec(),
            Self::Json => {
                serde_json::to_vec(message).expect("enum values are checked on the way in")
            }
        }
    }

    /// Appends `frame` to `out` as one WebSocket frame.
    pub fn write_frame(self, frame: &ServerFrame, out: &mut Vec<u8>) {
        websocket::write_frame(self.opcode(), &self.encode(frame), out);
    }

    pub fn decode(self, payload: &[u8]) -> Result<ClientFrame, Undecodable> {
        #[derive(Deserialize)]
        struct OnlyId {
            #[serde(default)]
            id: u32,
        }

        match self {
            Self::Proto => ClientFrame::decode(payload)
                .map_err(|error| Undecodable { id: None, cause: error.to_string() }),
            Self::Json => serde_json::from_slice(payload).map_err(|error| Undecodable {
                id: serde_json::from_slice::<OnlyId>(payload).ok().map(|frame| frame.id),
                cause: error.to_string().chars().take(CAUSE_CHARS).collect(),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_json_request_can_be_answered_but_garbage_cannot() {
        let unknown = Encoding::Json.decode(br#"{"id":7,"dance":{}}"#).unwrap_err();
        assert_eq!(unknown.id, Some(7));
        assert!(unknown.cause.contains("dance"));
        assert_eq!(Encoding::Json.decode(b"{\"id\":7,").unwrap_err().id, None);
    }
}
