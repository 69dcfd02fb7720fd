//! Tells a disguised entry from innocent words that happen to hold its letters.

use std::ops::{ControlFlow, Range};

use super::fold::Class;
use super::reading::{Gap, Unit};

/// Consonants that ordinary words double: `rapping` is no stretched `raping`.
const DOUBLED: &str = "bdfglmnprstz";
/// What follows an apostrophe in ordinary words.
const CONTRACTIONS: [&str; 7] = ["d", "ll", "m", "re", "s", "t", "ve"];
/// An entry this short is often part of other words.
const SHORT_ENTRY: usize = 3;
const SHORT_WORDS: [&str; 29] = [
    "a", "am", "an", "as", "at", "be", "by", "do", "go", "he", "hi", "if", "in", "is", "it", "me",
    "my", "no", "of", "oh", "ok", "on", "or", "so", "to", "up", "us", "we", "ya",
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
            let is_vowel =
                |index: usize| written.get(index).is_some_and(|unit| "aeiouy".contains(unit.key));
            let is_ordinary = match (run[0].key, (written.len() - left).checked_sub(run.len() + 1))
            {
                (_, None) => false,
                ('e' | 'o', _) => true,
                (key, _) if left == 0 => {
                    "ls".contains(key)
                        || (DOUBLED.contains(key) && key != 'm' && entry.len() <= SHORT_ENTRY)
                }
                (key, Some(before)) => {
                    DOUBLED.contains(key) && is_vowel(before) && is_vowel(written.len() - left)
                }
            };
            stretched += 1;
            ordinary += usize::from(is_ordinary && run.len() == 2 && run[1].gap == Gap::None);
        }
    }
    (stretched, ordinary) != (1, 1)
}

/// Whether the gaps that the entry does not have are those of ordinary writing.
fn is_parted_innocently(entry: &[Unit], text: &[Unit], span: Range<usize>) -> bool {
    let written = &text[span.clone()];
    let gaps = |units: &[Unit]| units[1..].iter().filter(|unit| unit.gap != Gap::None).count();
    let widest = |units: &[Unit]| units[1..].iter().map(|unit| unit.gap).max().unwrap_or(Gap::None);
    let (extra_gaps, widest, widest_in_entry) =
        (gaps(written).saturating_sub(gaps(entry)), widest(written), widest(entry));
    let mut pieces = written.chunk_by(|_, next| next.gap == Gap::None);
    match written[0].class {
        // A sentence ends between two words of a phrase.
        Class::Letter if extra_gaps == 0 => {
            widest == Gap::Clause && widest_in_entry < widest && pieces.all(could_be_a_word)
        }
        _ if extra_gaps == 0 => false,
        Class::Digit => entry.len() < LONG_NUMBER,
        // One clause ends with the entry's first half, and the next begins with its second.
        Class::Unspaced => {
            let runs_on = |index: usize| text.get(index).is_some_and(|unit| unit.gap == Gap::None);
            let is_amid_clauses = span.start >= 2
                && [span.start - 1, span.start, span.end, span.end + 1].into_iter().all(runs_on);
            widest == Gap::Clause && extra_gaps == 1 && is_amid_clauses
        }
        _ if widest == Gap::Apostrophe => {
            extra_gaps == 1
                && pieces.next_back().is_some_and(|piece| is_one_of(&CONTRACTIONS, piece))
        }
        _ if gaps(written) == written.len() - 1 => {
            entry.len() <= SHORT_ENTRY && is_inside_spelled_word(text, span)
        }
        _ => widest >= Gap::Space && pieces.all(could_be_a_word),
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
    match piece.len() {
        ..=2 => is_one_of(&SHORT_WORDS, piece),
        _ => piece.iter().any(|unit| "aeiouy".contains(unit.key) || !unit.key.is_ascii()),
    }
}

fn is_one_of(words: &[&str], piece: &[Unit]) -> bool {
    words.iter().any(|word| word.chars().eq(piece.iter().map(|unit| unit.key)))
}
