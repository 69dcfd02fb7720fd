//! Wires each role together. Settings are checked before anything is bound or opened.

use anyhow::Context;
use axum::Router;
use ovation_gateway::Gateway;
use ovation_store::{Store, embedded};
use tokio::net::TcpListener;

use crate::cli::Embedded;
use crate::data_dir::DataDir;
use crate::{pages, process};

/// A gateway that has its port and its store.
pub struct Ready {
    gateway: Gateway,
    store: Store,
    pub listener: TcpListener,
    pub routes: Router,
}

impl Ready {
    /// The folder stays locked for as long as it is held.
    pub async fn embedded(settings: &mut Embedded) -> anyhow::Result<(Self, DataDir)> {
        let folder = DataDir::open(&settings.data_dir)?;
        folder.supply_secrets(&mut settings.gateway.access)?;
        let routes = process::metrics()?.merge(pages::routes());
        let gateway = Gateway::new(settings.gateway.clone())?;
        let listener = process::bind(&settings.listen).await?;
        let store =
            embedded::open(&folder.database(), settings.archive.retention(), gateway.inbox()).await;
        let store =
            store.with_context(|| format!("cannot open {}", folder.database().display()))?;
        Ok((Self { gateway, store, listener, routes }, folder))
    }

    pub async fn serve(self) -> anyhow::Result<()> {
        let stop = process::stop_signal()?;
        tracing::info!(address = %self.listener.local_addr()?, "listening");
        Ok(self.gateway.serve(self.store, self.listener, self.routes, stop).await?)
    }
}

pub async fn serve(mut settings: Embedded) -> anyhow::Result<()> {
    let (ready, _folder) = Ready::embedded(&mut settings).await?;
    ready.serve().await
}
