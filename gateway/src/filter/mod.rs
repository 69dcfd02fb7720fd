//! The word filter. Aho-Corasick finds candidates in a text that is stripped of its disguises, and
//! each candidate is then judged by how it was really written.

mod fold;
mod judge;
mod list;
mod reading;

use std::ops::{ControlFlow, Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
pub use list::{LIST_BYTES, ListError, check_list, parse_list, read_list};
use reading::{Lens, Reading, Unit};

pub struct Filter {
    blocked: Phrases,
    allowed: Phrases,
}

impl Filter {
    pub fn new(blocked: &[String], allowed: &[String]) -> Self {
        Self { blocked: Phrases::new(blocked), allowed: Phrases::new(allowed) }
    }

    /// Whether `text` holds a blocked entry that is not inside an allowed one.
    pub fn blocks(&self, text: &str) -> bool {
        let mut allowed: Option<Vec<Range<u32>>> = None;
        let is_excused = |found: Range<u32>| {
            let allowed = allowed.get_or_insert_with(|| self.allowed.spans(text));
            if allowed.iter().any(|span| span.start <= found.start && found.end <= span.end) {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        self.blocked.search(text, is_excused).is_break()
    }
}

/// One list. An entry that begins or ends with a symbol, such as `18+` or an emoji, would lose its
/// meaning if symbols were skipped, so those are searched for apart.
struct Phrases {
    words: Option<Automaton>,
    symbols: Option<Automaton>,
}

impl Phrases {
    fn new(entries: &[String]) -> Self {
        let (symbols, words): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| reading::has_symbol_at_an_end(entry));
        Self {
            words: Automaton::new(&words, Lens::Plain),
            symbols: Automaton::new(&symbols, Lens::Symbols),
        }
    }

    fn spans(&self, text: &str) -> Vec<Range<u32>> {
        let mut spans = Vec::new();
        let _ = self.search(text, |span| {
            spans.push(span);
            ControlFlow::Continue(())
        });
        spans
    }

    /// Calls `found` with the characters of each occurrence.
    fn search(
        &self,
        text: &str,
        mut found: impl FnMut(Range<u32>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if text.is_empty() || (self.words.is_none() && self.symbols.is_none()) {
            return ControlFlow::Continue(());
        }
        let plain = Reading::new(text, Lens::Plain);
        if let Some(words) = &self.words {
            words.search(&plain, &mut found)?;
            for lens in plain.other_lenses() {
                words.search(&Reading::new(text, lens), &mut found)?;
            }
        }
        match &self.symbols {
            Some(symbols) if plain.has_symbols => {
                symbols.search(&Reading::new(text, Lens::Symbols), &mut found)
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

struct Automaton {
    candidates: AhoCorasick,
    entries: Vec<Box<[Unit]>>,
}

impl Automaton {
    fn new(entries: &[&String], lens: Lens) -> Option<Self> {
        let readings = entries
            .iter()
            .map(|entry| Reading::new(entry, lens))
            .filter(|reading| !reading.units.is_empty());
        let (keys, entries): (Vec<_>, Vec<_>) =
            readings.map(|reading| (reading.key, reading.units.into_boxed_slice())).unzip();
        let candidates = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .prefilter(false)
            .build(&keys);
        (!entries.is_empty())
            .then(|| Self { candidates: candidates.expect("lists are limited in size"), entries })
    }

    fn search(
        &self,
        text: &Reading,
        found: &mut impl FnMut(Range<u32>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for candidate in self.candidates.find_overlapping_iter(&text.key) {
            let around = text.units_of(candidate.range());
            judge::occurrences(&self.entries[candidate.pattern()], &text.units, around, |units| {
                found(text.units[units.start].at..text.units[units.end - 1].at + 1)
            })?;
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests;
