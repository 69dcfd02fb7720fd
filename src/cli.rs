//! The commands and their settings.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser};
use ovation_gateway::Config;

use crate::token::TokenRequest;

pub const DATA_DIR: &str = "ovation-data";

/// A WebSocket gateway for live rooms.
///
/// Each setting is a flag (--room-budget), a variable (OVATION_ROOM_BUDGET) and a key of the
/// --config file (room_budget), in that order of precedence.
#[derive(Parser)]
#[command(name = "ovation", version)]
pub enum Cli {
    /// Try it: a page, a room and a simulated crowd
    #[command(mut_arg("data_dir", |arg| arg.default_value("ovation-demo-data")))]
    #[command(mut_arg("guests", |arg| arg.default_value("write")))]
    Demo(Embedded),
    /// Run one node on SQLite
    Serve(Embedded),
    /// Print a viewer's token
    Token(TokenRequest),
}

#[derive(Args)]
pub struct Embedded {
    /// The address and port to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// The folder for the database and the generated secrets
    #[arg(long, value_name = "DIR", default_value = DATA_DIR)]
    pub data_dir: PathBuf,
    #[command(flatten)]
    pub archive: Archive,
    #[command(flatten)]
    pub gateway: Config,
}

#[derive(Args)]
pub struct Archive {
    /// Days for which danmu are kept for replay; with 0 none are added or removed
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    archive_days: u16,
}

impl Archive {
    pub fn retention(&self) -> Duration {
        Duration::from_hours(24 * u64::from(self.archive_days))
    }
}
