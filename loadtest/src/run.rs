//! One run: a crowd watches a fresh room while danmu, taps and likes are sent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use clap::{ArgGroup, Parser, ValueEnum};
use hdrhistogram::Histogram;
use indicatif::{ProgressBar, ProgressStyle};

use crate::checker::Outcome;
use crate::client::{Address, Deployment, PATIENCE};
use crate::crowd::Crowd;
use crate::report::Report;
use crate::schedule::Schedule;
use crate::server::{self, Server};
use crate::traffic::Extras;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Via {
    Socket,
    Http,
}

#[derive(Parser)]
#[command(group(ArgGroup::new("server").required(true).args(["url", "spawn", "floor"])))]
pub struct Run {
    #[command(flatten)]
    address: Address,
    /// Start this `ovation` binary on loopback, with no rate limits, and measure its memory and CPU too
    #[arg(long, value_name = "BINARY")]
    pub spawn: Option<PathBuf>,
    /// Measure the floor, a server that only writes ready bytes
    #[arg(long, conflicts_with_all = ["tap_rate", "likers"])]
    pub floor: bool,
    /// The core for a server that is started
    #[arg(long, value_name = "N")]
    pub server_core: Option<u16>,
    /// The core for the load test itself
    #[arg(long, value_name = "N")]
    pub crowd_core: Option<u16>,
    /// Sockets that watch the room
    #[arg(long, default_value_t = 1_000)]
    pub viewers: u32,
    /// Danmu a second
    #[arg(long, default_value_t = 100)]
    pub rate: u32,
    /// How long to send for
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=86_400))]
    pub seconds: u32,
    /// How danmu and likes are sent
    #[arg(long, default_value = "socket")]
    pub via: Via,
    /// A JSON Lines file of {"text", "color", "mode"}, in place of made-up 64-byte texts
    #[arg(long, value_name = "FILE")]
    pub corpus: Option<PathBuf>,
    /// Repeats the choices of an earlier run
    #[arg(long)]
    pub seed: Option<u32>,
    #[command(flatten)]
    pub extras: Extras,
}

pub struct Measured {
    pub report: Report,
    pub latencies: Histogram<u64>,
    /// Whether every danmu was accepted.
    pub took_all: bool,
    pub memory_per_viewer: f64,
}

impl From<Measured> for Report {
    fn from(measured: Measured) -> Self {
        measured.report
    }
}

impl Run {
    pub fn measure(&self) -> anyhow::Result<Measured> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..));
        // Always a new room and post, so that totals start from zero.
        let name = format!("load-{:08x}", fastrand::u32(..));
        let schedule = Arc::new(Schedule::new(
            name,
            self.corpus.as_deref(),
            self.rate,
            self.seconds,
            seed.into(),
        )?);
        server::pin(self.server_core)?;
        let mut server = match &self.spawn {
            Some(binary) => Some(Server::ovation(binary)?),
            None => self.floor.then(|| Server::floor(&schedule, self.viewers)).transpose()?,
        };
        server::pin(self.crowd_core)?;
        let deployment = Deployment::new(
            server.as_ref().map_or(&self.address, |server| &server.address).clone(),
        )?;
        let idle_memory = server.as_ref().map(Server::memory_bytes).transpose()?;

        let progress = ProgressBar::new(self.viewers.into())
            .with_style(ProgressStyle::with_template("{msg:8} {wide_bar} {pos}/{len}")?);
        progress.set_message("joining");
        let mut crowd = Crowd::gather(&deployment, schedule.clone(), self.viewers, &progress)?;
        let runtime = crate::runtime()?;
        let (sent, cpu) = std::thread::scope(|scope| {
            let (ready, starts) = std::sync::mpsc::channel();
            let sending =
                scope.spawn(|| runtime.block_on(self.send(&deployment, &schedule, seed, ready)));
            let mut start = None;
            crowd.read_until(6 * PATIENCE, |_| {
                start = starts.try_recv().ok();
                start.is_some() || sending.is_finished()
            })?;
            crowd.start = start.unwrap_or_else(Instant::now);
            server
                .iter_mut()
                .filter(|_| self.floor)
                .try_for_each(|floor| floor.begin_at(crowd.start))?;
            crowd.read_until(PATIENCE, |crowd| {
                Instant::now() + Duration::from_millis(100) > crowd.start
            })?;
            let cpu = || {
                anyhow::Ok([
                    server.as_ref().map_or(Ok(0.0), Server::cpu_seconds)?,
                    server::cpu_seconds("self")?,
                ])
            };
            let (cpu_before, began) = (cpu()?, Instant::now());
            crowd.bytes = 0;
            progress.set_message("seconds");
            progress.set_length(self.seconds.into());
            crowd.read_until(Duration::from_hours(48), |crowd| {
                progress.set_position(crowd.start.elapsed().as_secs());
                sending.is_finished()
            })?;
            let cpu_after = cpu()?;
            let shares = [0, 1].map(|index| {
                100.0 * (cpu_after[index] - cpu_before[index]) / began.elapsed().as_secs_f64()
            });
            anyhow::Ok((sending.join().map_err(|_| anyhow!("the senders panicked"))??, shares))
        })?;
        progress.finish_and_clear();

        let count = |outcome| sent.danmu.iter().filter(|known| **known == outcome).count();
        let (accepted, taps) = (count(Outcome::Accepted), sent.taps);
        crowd.read_until(PATIENCE, |crowd| crowd.has_all(accepted, taps))?;
        let memory = server.as_ref().map(Server::memory_bytes).transpose()?;
        let memory_per_viewer = memory
            .zip(idle_memory)
            .map_or(0.0, |(after, idle)| (after - idle) / f64::from(self.viewers.max(1)));
        let bytes = crowd.bytes as f64;
        let (latencies, mismatches) = crowd.finish(&sent.danmu, taps);

        let mut report = Report::default();
        report.mismatches = mismatches;
        report.add("seed", seed.into());
        report.add("viewers", self.viewers.into());
        for (name, outcome) in [
            ("accepted", Outcome::Accepted),
            ("refused", Outcome::Refused),
            ("unknown", Outcome::Unknown),
        ] {
            report.add(format!("danmu_{name}"), count(outcome) as f64);
        }
        if !latencies.is_empty() {
            report.add("deliveries_per_second", latencies.len() as f64 / f64::from(self.seconds));
            report.add("bytes_per_delivery", bytes / latencies.len() as f64);
            report.add_latencies("latency", &latencies);
        }
        runtime.block_on(self.check_totals(&deployment, &schedule.room, &sent, &mut report))?;
        if server.is_some() {
            report.add("server_bytes_per_viewer", memory_per_viewer.round());
            report.add("server_cpu_percent", cpu[0].round());
        }
        report.add("load_test_cpu_percent", cpu[1].round());
        Ok(Measured {
            report,
            latencies,
            took_all: accepted == sent.danmu.len(),
            memory_per_viewer,
        })
    }
}
