//! Limits on rates and sockets, and how nodes share them without asking each other first.

mod accounts;
mod bucket;
mod census;

pub use accounts::{Account, Accounts, Charge};
pub use bucket::{Bucket, Rate};
pub use census::Census;
