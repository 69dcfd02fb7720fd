//! `ovation demo`: an embedded node with guests, a page at `/`, and a simulated crowd.

mod crowd;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::ensure;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use crowd::Crowd;
use serde::{Deserialize, Serialize};

use crate::cli::Embedded;
use crate::pages;
use crate::roles::Ready;

pub async fn run(mut settings: Embedded) -> anyhow::Result<()> {
    ensure!(
        settings.gateway.access.tls_cert.is_none(),
        "setting `tls_cert`: the demo serves plain HTTP only"
    );
    let (mut ready, _folder) = Ready::embedded(&mut settings).await?;
    let mut address = ready.listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let crowd =
        Crowd::new(address, settings.gateway.access.api_key.expect("the folder supplies one"))?;
    let controls = Router::new()
        .route("/demo/crowd", get(get_crowd).put(set_crowd))
        .route("/demo/gift", post(send_gift));
    ready.routes = ready
        .routes
        .merge(controls.with_state(crowd.clone()))
        .route("/", get(async || pages::file("index.html")));
    tokio::spawn(crowd.run());
    println!("Ovation's demo is at http://{address}/ (its crowd is simulated)");
    println!("The console is at http://{address}/console");
    ready.serve().await
}

#[derive(Deserialize, Serialize)]
struct Level {
    /// From 0, nobody, to 100, a storm.
    level: u8,
}

async fn get_crowd(State(crowd): State<Arc<Crowd>>) -> Json<Level> {
    Json(Level { level: crowd.level() })
}

async fn set_crowd(
    State(crowd): State<Arc<Crowd>>,
    Json(Level { level }): Json<Level>,
) -> Json<Level> {
    crowd.set_level(level);
    Json(Level { level: crowd.level() })
}

#[derive(Deserialize)]
struct Gift {
    gift: String,
    name: String,
}

/// Stands in for the app's backend, which would take the payment first.
async fn send_gift(
    State(crowd): State<Arc<Crowd>>,
    Json(Gift { gift, name }): Json<Gift>,
) -> StatusCode {
    if !crowd::GIFTS.contains(&gift.as_str())
        || name.chars().count() > ovation_protocol::limits::NAME_CHARS
    {
        return StatusCode::BAD_REQUEST;
    }
    if crowd.give(&gift, &name).await {
        StatusCode::NO_CONTENT
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    }
}
