//! The wire vectors that clients in other languages are checked against.

use ovation_protocol::v1::{ClientFrame, ServerFrame};
use prost::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Vector {
    name: String,
    r#type: String,
    json: serde_json::Value,
    hex: String,
}

fn check<Frame: Message + Default + Serialize + DeserializeOwned>(
    Vector { name, json, hex, .. }: Vector,
) {
    let from_bytes = Frame::decode(&hex::decode(&hex).unwrap()[..]).unwrap();
    assert_eq!(serde_json::to_value(&from_bytes).unwrap(), json, "{name}");
    let from_json: Frame = serde_json::from_value(json).unwrap();
    assert_eq!(hex::encode(from_json.encode_to_vec()), hex, "{name}");
}

#[test]
fn each_vector_reads_and_writes_the_same_in_both_encodings() {
    let vectors: Vec<Vector> = serde_json::from_str(include_str!("../vectors.json")).unwrap();
    assert!(vectors.len() > 20);
    for vector in vectors {
        match vector.r#type.as_str() {
            "ClientFrame" => check::<ClientFrame>(vector),
            "ServerFrame" => check::<ServerFrame>(vector),
            other => panic!("{other} is no frame"),
        }
    }
}
