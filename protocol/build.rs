//! Compiles the .proto files with protox, so that building needs no `protoc`.

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["ovation/v1/socket.proto", "ovation/v1/signal.proto"];
    let descriptors = protox::compile(files, ["proto"])?;
    pbjson_build::Builder::new()
        .register_descriptors(&descriptors.encode_to_vec())?
        .build(&[".ovation.v1"])?;
    prost_build::Config::new().compile_fds(descriptors)?;
    Ok(())
}
