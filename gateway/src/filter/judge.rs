//! Tells a disguised entry from innocent words that happen to hold its letters.

use std::ops::{ControlFlow, Range};

use super::fold::Class;
use super::reading::{Gap, Unit};

/// Letters that ordinary words double, inside and at the end: `good` is no stretched `god`.
const DOUBLED_INSIDE: &str = "bcdefglmnoprstz";
const DOUBLED_AT_END: &str = "eflostz";
const SHORT_WORDS: [&str; 30] = [
    "a", "i", "am", "an", "as", "at", "be", "by", "do", "go", "he", "hi", "if", "in", "is", "it",
    "me", "my", "no", "of", "oh", "ok", "on", "or", "so", "to", "up", "us", "we", "ya",
];
/// A number this long is the same number however it is grouped, like a phone number.
const LONG_NUMBER: usize = 5;

/// Calls `found` for each way in which `entry` stands in `text`. `around` holds its letters in
/// order, but its first and last runs may reach into the neighbouring words.
pub fn occurrences(
    entry: &[Unit],
    text: &[Unit],
    around: Range<usize>,
    mut found: impl FnMut(Range<usize>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let (first_key, last_key) = (text[around.start].key, text[around.end - 1].key);
    let starts = around
        .clone()
        .take_while(|index| text[*index].key == first_key)
        .filter(|index| begins_word(text, *index));
    // Of a long run only the ends are tried, which keeps the work linear in the text.
    for start in ends_of(starts) {
        let ends = (start + 1..=around.end)
            .rev()
            .take_while(|end| text[end - 1].key == last_key)
            .filter(|end| ends_word(text, *end));
        for end in ends_of(ends) {
            if repeats_fit(entry, &text[start..end])
                && !is_parted_innocently(entry, text, start..end)
            {
                found(start..end)?;
            }
        }
    }
    ControlFlow::Continue(())
}

/// The first three and the last.
fn ends_of(mut places: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    [places.next(), places.next(), places.next(), places.last()].into_iter().flatten()
}

/// Whether `neighbour` is part of the word or number that `unit` is in, if nothing parts them.
fn continues(unit: &Unit, neighbour: &Unit) -> bool {
    matches!(
        (unit.class, neighbour.class),
        (Class::Letter | Class::Digit, Class::Letter) | (Class::Digit, Class::Digit)
    )
}

fn begins_word(text: &[Unit], start: usize) -> bool {
    start == 0 || text[start].gap > Gap::Decimal || !continues(&text[start], &text[start - 1])
}

fn ends_word(text: &[Unit], end: usize) -> bool {
    text.get(end).is_none_or(|next| {
        !matches!(next.gap, Gap::None | Gap::Decimal) || !continues(&text[end - 1], next)
    })
}

/// Whether `written` is `entry` with letters stretched, and with no fewer accents.
fn repeats_fit(entry: &[Unit], written: &[Unit]) -> bool {
    let same = |one: &Unit, next: &Unit| one.key == next.key;
    let (mut stretched, mut ordinary, mut left) = (0, 0, written.len());
    for (wanted, run) in entry.chunk_by(same).zip(written.chunk_by(same)) {
        let is_first = left == written.len();
        left -= run.len();
        let lacks_accent = wanted
            .iter()
            .zip(run)
            .any(|(wanted, unit)| wanted.accents != 0 && wanted.accents != unit.accents);
        if lacks_accent
            || run.len() < wanted.len()
            || (run.len() > wanted.len() && run[0].class == Class::Digit)
        {
            return false;
        }
        if run.len() > wanted.len() {
            let commonly_doubled = if left == 0 { DOUBLED_AT_END } else { DOUBLED_INSIDE };
            stretched += 1;
            ordinary += usize::from(
                run.len() == 2
                    && !is_first
                    && run[1].gap == Gap::None
                    && commonly_doubled.contains(run[0].key),
            );
        }
    }
    (stretched, ordinary) != (1, 1)
}

/// Whether the gaps that the entry does not have are those of ordinary writing.
fn is_parted_innocently(entry: &[Unit], text: &[Unit], span: Range<usize>) -> bool {
    let written = &text[span.clone()];
    let gaps = |units: &[Unit]| units[1..].iter().filter(|unit| unit.gap != Gap::None).count();
    if gaps(written) <= gaps(entry) {
        return false;
    }
    let widest = written[1..].iter().map(|unit| unit.gap).max().unwrap_or(Gap::None);
    match written[0].class {
        Class::Digit => entry.len() < LONG_NUMBER,
        // One clause ends with the entry's first half, and the next begins with its second.
        Class::Unspaced => {
            let runs_on = |index: usize| {
                index > 0 && text.get(index).is_some_and(|unit| unit.gap == Gap::None)
            };
            widest == Gap::Clause
                && gaps(written) == gaps(entry) + 1
                && runs_on(span.start)
                && runs_on(span.end)
        }
        _ if widest == Gap::Apostrophe => gaps(written) == 1,
        _ if gaps(written) == written.len() - 1 => is_inside_spelled_word(text, span),
        _ => {
            widest >= Gap::Space
                && written.chunk_by(|_, next| next.gap == Gap::None).all(could_be_a_word)
        }
    }
}

/// Whether letters that are spelled out one by one go on for two or more: `c l a s s`.
fn is_inside_spelled_word(text: &[Unit], span: Range<usize>) -> bool {
    let stands_alone = |index: &usize| {
        text[*index].class == Class::Letter
            && begins_word(text, *index)
            && ends_word(text, index + 1)
    };
    let before = (0..span.start).rev().take(2).take_while(stands_alone).count();
    before + (span.end..text.len()).take(2).take_while(stands_alone).count() >= 2
}

fn could_be_a_word(piece: &[Unit]) -> bool {
    let keys = || piece.iter().map(|unit| unit.key);
    match piece.len() {
        ..=2 => SHORT_WORDS.iter().any(|word| word.chars().eq(keys())),
        _ => keys().any(|key| "aeiouy".contains(key) || !key.is_ascii()),
    }
}
