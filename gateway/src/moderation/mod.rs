//! What may be said, and by whom. All of it is judged before the bus, so viewers cost nothing more.

mod actions;
mod review;
mod rules;
mod words;

pub use review::Review;
pub use rules::Rules;
pub use words::{List, Words};
