//! Puts a batch together from items that are already encoded, so that an item is encoded once
//! however many batches hold it.

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

use crate::v1::{Batch, Item};
use crate::{Encoding, websocket};

const BATCH_FIELD_OF_FRAME: u32 = 2;
const ITEMS_FIELD_OF_BATCH: u32 = 6;

impl Encoding {
    /// Encodes `item` as a piece of a batch. Pieces can be joined end to end.
    pub fn piece(self, item: &Item) -> Box<[u8]> {
        match self {
            Self::Proto => {
                let mut piece = Vec::with_capacity(prost::encoding::message::encoded_len(
                    ITEMS_FIELD_OF_BATCH,
                    item,
                ));
                prost::encoding::message::encode(ITEMS_FIELD_OF_BATCH, item, &mut piece);
                piece.into()
            }
            Self::Json => [&self.encode(item)[..], b","].concat().into(),
        }
    }

    /// Appends one WebSocket frame: the batch `head`, whose room is set, with `pieces` as its items.
    pub fn write_batch<'a>(
        self,
        head: &Batch,
        pieces: impl Iterator<Item = &'a [u8]> + Clone,
        out: &mut Vec<u8>,
    ) {
        let piece_bytes = pieces.clone().map(<[u8]>::len).sum();
        let (before, after) = self.batch_ends(head, piece_bytes);
        // The last JSON piece's comma gives way to the closing bracket.
        let comma = usize::from(self == Self::Json && piece_bytes > 0);
        let length = before.len() + piece_bytes - comma + after.len();
        out.reserve(websocket::MAX_HEADER + length + comma);
        websocket::write_header(self.opcode(), length, out);
        out.extend_from_slice(&before);
        pieces.for_each(|piece| out.extend_from_slice(piece));
        out.truncate(out.len() - comma);
        out.extend_from_slice(after);
    }

    /// What stands before and after the pieces in a frame's payload.
    fn batch_ends(self, head: &Batch, piece_bytes: usize) -> (Vec<u8>, &'static [u8]) {
        match self {
            Self::Proto => {
                let length = head.encoded_len() + piece_bytes;
                let mut before =
                    Vec::with_capacity(1 + encoded_len_varint(length as u64) + head.encoded_len());
                encode_key(BATCH_FIELD_OF_FRAME, WireType::LengthDelimited, &mut before);
                encode_varint(length as u64, &mut before);
                head.encode(&mut before).expect("a Vec grows as needed");
                (before, b"")
            }
            Self::Json => {
                let mut before = [br#"{"batch":"#, &self.encode(head)[..]].concat();
                if piece_bytes == 0 {
                    return (before, b"}");
                }
                before.pop();
                before.extend_from_slice(br#","items":["#);
                (before, b"]}}")
            }
        }
    }
}

impl Item {
    /// Reads back what [`Encoding::Proto`] made a piece of.
    pub fn from_piece(piece: &[u8]) -> Self {
        let batch = Batch::decode(piece).expect("a piece is a batch of one item");
        batch.items.into_iter().next().expect("a piece is a batch of one item")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v1::{Danmu, RoomTotals, ServerFrame, item, server_frame};

    #[test]
    fn an_assembled_batch_equals_the_generated_encoders() {
        let mut rng = fastrand::Rng::with_seed(1);
        for count in (0..40).chain([2_000]) {
            let items: Vec<Item> = (0..count)
                .map(|offset| {
                    let text = (0..rng.usize(..60)).map(|_| rng.char(..)).collect();
                    let body = Some(item::Body::Danmu(Danmu { text, ..Danmu::default() }));
                    Item { offset, time_ms: rng.u64(..), body }
                })
                .collect();
            let totals = rng.bool().then_some(RoomTotals { taps: Some(0), viewers: 3 });
            let head = Batch {
                room: "直播\"".into(),
                offset: count,
                gap: rng.bool(),
                totals,
                ..Batch::default()
            };
            let whole = Batch { items: items.clone(), ..head.clone() };
            let whole = ServerFrame { message: Some(server_frame::Message::Batch(whole)) };
            for encoding in Encoding::ALL {
                let pieces: Vec<_> = items.iter().map(|item| encoding.piece(item)).collect();
                let (mut assembled, mut generated) = (Vec::new(), Vec::new());
                encoding.write_batch(&head, pieces.iter().map(|piece| &piece[..]), &mut assembled);
                encoding.write_frame(&whole, &mut generated);
                assert_eq!(assembled, generated, "{count} items as {encoding:?}");
            }
        }
    }
}
