//! What every role needs around it: a runtime, logs, metrics, a port and a stop signal.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// Ovation reports its dependencies' outages itself, once each.
const LOG_FILTER: &str = "info,sqlx=error,librdkafka=off,rdkafka=off";

pub fn run(role: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| LOG_FILTER.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // Each socket worker takes one blocking thread for good.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(2048)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(role);
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

/// Starts recording, and returns the route `/metrics`.
pub fn metrics() -> anyhow::Result<Router> {
    let recorder = PrometheusBuilder::new().install_recorder()?;
    Ok(Router::new().route("/metrics", get(move || async move { recorder.render() })))
}

pub async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    let bound = async {
        let address = tokio::net::lookup_host(address)
            .await?
            .next()
            .ok_or(std::io::ErrorKind::AddrNotAvailable)?;
        ovation_gateway::bind(address)
    };
    bound.await.with_context(|| format!("cannot listen on {address}"))
}

/// Finishes on SIGTERM or Ctrl-C.
pub fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
