//! A server that the load test starts on loopback, and stops again.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ovation_protocol::unix_us;
use rustix::thread::{CpuSet, sched_setaffinity};
use tempfile::TempDir;

use crate::client::{Address, PATIENCE};
use crate::schedule::Schedule;

/// The kernel reports CPU time in these, whatever its own tick is.
const TICKS_PER_SECOND: f64 = 100.0;
const UNLIMITED: [&str; 6] = [
    "room-budget",
    "user-danmu-rate",
    "user-tap-rate",
    "user-mark-rate",
    "socket-frame-rate",
    "join-rate",
];

pub struct Server {
    process: Child,
    pub address: Address,
    _data: Option<TempDir>,
}

/// Keeps this thread, and the threads and processes that it starts from now on, on one core.
pub fn pin(core: Option<u16>) -> anyhow::Result<()> {
    let Some(core) = core else { return Ok(()) };
    ensure!(usize::from(core) < CpuSet::MAX_CPU, "there is no core {core}");
    let mut cores = CpuSet::new();
    cores.set(core.into());
    sched_setaffinity(None, &cores).with_context(|| format!("cannot run on core {core}"))
}

fn address(port: u16) -> anyhow::Result<Address> {
    let secret = || Some(format!("{:032x}", fastrand::u128(..)));
    Ok(Address {
        url: vec![format!("http://127.0.0.1:{port}").parse()?],
        api_key: secret(),
        jwt_secret: secret(),
    })
}

impl Server {
    /// `ovation serve` as it comes, but for its rate limits.
    pub fn ovation(binary: &Path) -> anyhow::Result<Self> {
        let (data, listen) = (TempDir::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let address = address(listen.port())?;
        let mut command = Command::new(binary);
        command
            .args(["serve", "--listen", &listen.to_string(), "--data-dir"])
            .arg(data.path())
            .args(UNLIMITED.map(|limit| format!("--{limit}=0")));
        command.envs(
            [("OVATION_API_KEY", &address.api_key), ("OVATION_JWT_SECRET", &address.jwt_secret)]
                .map(|(name, secret)| (name, secret.clone().unwrap_or_default())),
        );
        let process = command
            .env("RUST_LOG", "warn,sqlx=error")
            .spawn()
            .with_context(|| format!("cannot start {}", binary.display()))?;
        let (mut server, started) = (Self { process, address, _data: Some(data) }, Instant::now());
        while !is_ready(listen) {
            ensure!(
                server.process.try_wait()?.is_none() && started.elapsed() < PATIENCE,
                "{} did not come up",
                binary.display()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }

    pub fn floor(schedule: &Schedule, viewers: u32) -> anyhow::Result<Self> {
        let process = Command::new(std::env::current_exe()?)
            .arg("floor")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (mut server, mut port) =
            (Self { process, address: Address::default(), _data: None }, String::new());
        server.tell(&serde_json::to_string(&(schedule, viewers))?)?;
        BufReader::new(server.process.stdout.take().expect("it is piped")).read_line(&mut port)?;
        server.address = address(port.trim().parse().context("the floor did not come up")?)?;
        Ok(server)
    }

    /// Tells the floor when its schedule begins.
    pub fn begin_at(&mut self, start: Instant) -> anyhow::Result<()> {
        self.tell(
            &(unix_us() + start.saturating_duration_since(Instant::now()).as_micros() as u64)
                .to_string(),
        )
    }

    fn tell(&mut self, line: &str) -> anyhow::Result<()> {
        Ok(writeln!(self.process.stdin.as_mut().context("only the floor takes orders")?, "{line}")?)
    }

    /// Resident memory, without the pages of the program's own file.
    pub fn memory_bytes(&self) -> anyhow::Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"))
            .context("the server has ended")?;
        Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0)
    }

    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        cpu_seconds(&self.process.id().to_string())
    }
}

fn is_ready(address: std::net::SocketAddr) -> bool {
    let mut status = String::new();
    let asked = TcpStream::connect(address).and_then(|mut stream| {
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
        BufReader::new(stream).read_line(&mut status)
    });
    asked.is_ok() && status.contains("200")
}

/// The user and system time of `process`, which is an id or `self`.
pub fn cpu_seconds(process: &str) -> anyhow::Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    Ok(times.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
