//! Rebuilds the binary when a page is added, which embedding alone would not notice.

fn main() {
    println!("cargo::rerun-if-changed=web-demo/dist");
}
