//! Which danmu is due when. The loop is open: a slow server does not slow the schedule, and
//! latency counts from when a danmu should have been sent.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ovation_protocol::limits::DANMU_CHARS;
use ovation_protocol::v1::{Danmu, Mode};
use serde::{Deserialize, Serialize};

pub const SENDERS: u32 = 8;
const SENDER_PREFIX: &str = "sender-";
const WHITE: u32 = 0xFF_FFFF;

/// One line of a corpus. Other fields are ignored.
#[derive(Clone, Deserialize, Serialize)]
pub struct Text {
    text: String,
    color: Option<u32>,
    mode: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Schedule {
    pub room: String,
    texts: Vec<Text>,
    rate: u32,
    pub count: u32,
}

impl Schedule {
    pub fn new(
        room: String,
        corpus: Option<&Path>,
        rate: u32,
        seconds: u32,
        seed: u64,
    ) -> anyhow::Result<Self> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut made_up = |_| Text {
            text: std::iter::repeat_with(|| rng.alphanumeric()).take(64).collect(),
            color: None,
            mode: None,
        };
        let mut texts = match corpus {
            Some(file) => read_corpus(file)
                .with_context(|| format!("cannot use the corpus {}", file.display()))?,
            None => (0..1000).map(&mut made_up).collect(),
        };
        // Neighbours stay together, since real chat repeats itself.
        let first = rng.usize(..texts.len());
        texts.rotate_left(first);
        let count = rate
            .checked_mul(seconds)
            .filter(|count| *count <= 10_000_000)
            .context("a run has at most 10 million danmu")?;
        Ok(Self { room, texts, rate, count })
    }

    /// A danmu carries its number as its video time, which is how a viewer knows when it was due.
    pub fn danmu(&self, number: u32) -> Danmu {
        let Text { text, color, mode } = &self.texts[number as usize % self.texts.len()];
        let mode = mode
            .as_ref()
            .and_then(|mode| Mode::from_str_name(&format!("MODE_{}", mode.to_uppercase())))
            .unwrap_or(Mode::Scroll);
        let (user, color) = (sender(number % SENDERS), color.filter(|color| *color < WHITE));
        Danmu {
            user,
            name: String::new(),
            text: text.clone(),
            color,
            mode: mode.into(),
            video_ms: Some(number),
        }
    }

    /// Whether `danmu` says what the one with this number should, from the right sender.
    pub fn is_danmu(&self, number: u32, danmu: &Danmu) -> bool {
        let sender = danmu.user.strip_prefix(SENDER_PREFIX).and_then(|index| index.parse().ok());
        danmu.text == self.texts[number as usize % self.texts.len()].text
            && sender == Some(number % SENDERS)
    }

    /// How long after the start the danmu is due.
    pub fn due_at(&self, number: u32) -> Duration {
        Duration::from_nanos(u64::from(number) * 1_000_000_000 / u64::from(self.rate.max(1)))
    }

    /// How many are due by `elapsed`.
    pub fn due_by(&self, elapsed: Duration) -> u32 {
        ((elapsed.as_secs_f64() * f64::from(self.rate)) as u32).saturating_add(1).min(self.count)
    }

    /// Calls `send` with the numbers that have come due, at most once a millisecond. It blocks.
    pub fn pace(&self, start: Instant, mut send: impl FnMut(Range<u32>)) {
        let (mut sent, mut not_before) = (0, start);
        while sent < self.count {
            std::thread::sleep(
                not_before.max(start + self.due_at(sent)).saturating_duration_since(Instant::now()),
            );
            let due = self.due_by(start.elapsed()).max(sent + 1);
            not_before = Instant::now() + Duration::from_millis(1);
            send(sent..due);
            sent = due;
        }
    }
}

pub fn sender(index: u32) -> String {
    format!("{SENDER_PREFIX}{index}")
}

/// Texts that are longer than a danmu may be are cut, and others that would be refused are left out.
fn read_corpus(file: &Path) -> anyhow::Result<Vec<Text>> {
    let content = std::fs::read_to_string(file)?;
    let mut texts = serde_json::Deserializer::from_str(content.trim_start_matches('\u{FEFF}'))
        .into_iter()
        .collect::<Result<Vec<Text>, _>>()?;
    texts.iter_mut().for_each(|line| line.text = line.text.chars().take(DANMU_CHARS).collect());
    texts.retain(|line| Danmu { text: line.text.clone(), ..Danmu::default() }.check().is_ok());
    ensure!(!texts.is_empty(), "it has no texts");
    Ok(texts)
}
