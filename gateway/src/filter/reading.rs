//! A text as the filter reads it: its letters, and what stood between them.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::fold::{Class, accent, glyphs};

/// Some characters can be read in two ways, so a text that holds them is read more than once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lens {
    /// Symbols only separate.
    Plain,
    /// Digits and symbols in a word stand for letters, with `1` as `i`.
    Leet,
    /// The same, with `1`, `|` and a capital `I` as `l`.
    LeetTall,
    /// Symbols count as letters.
    Symbols,
}

/// What stands between a unit and the one before, from the least to the most parting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    None,
    Apostrophe,
    /// A point, comma or colon between digits.
    Decimal,
    Symbol,
    Space,
    /// Punctuation that ends a clause.
    Clause,
}

#[derive(Clone, Copy)]
pub struct Unit {
    pub key: char,
    pub class: Class,
    pub accents: u8,
    pub gap: Gap,
    /// The index of its character in the text.
    pub at: u32,
    /// Where its run of equal units begins in the reading's key.
    key_offset: u32,
}

pub struct Reading {
    pub units: Vec<Unit>,
    /// The units' keys with repeats collapsed, which is what is searched.
    pub key: String,
    pub has_symbols: bool,
    has_leet: bool,
    has_tall: bool,
}

impl Reading {
    pub fn new(text: &str, lens: Lens) -> Self {
        let (units, key) = (Vec::with_capacity(text.len()), String::with_capacity(text.len()));
        let mut reading = Self { units, key, has_symbols: false, has_leet: false, has_tall: false };
        // Kana and Hangul can be written in parts, which only make sense together.
        let is_part = |character| {
            matches!(
                character,
                '\u{1100}'..='\u{11FF}' | '\u{3099}' | '\u{309A}' | '\u{FF9E}' | '\u{FF9F}'
            )
        };
        let composed =
            (!text.is_ascii() && text.contains(is_part)).then(|| text.nfkc().collect::<String>());
        let text = composed.as_deref().unwrap_or(text);
        match lens {
            Lens::Plain | Lens::Symbols => reading.read(text.chars(), lens),
            Lens::Leet | Lens::LeetTall => reading.read(unleet(text, lens).into_iter(), lens),
        }
        reading
    }

    fn read(&mut self, characters: impl Iterator<Item = char>, lens: Lens) {
        let (mut gap, mut before) = (Gap::None, (' ', Class::Space));
        for (character, at) in characters.zip(0..) {
            if let (Some(accent), Some(base)) = (accent(character), self.units.last_mut()) {
                base.accents = base.accents.wrapping_add(accent);
            }
            for glyph in glyphs(character) {
                let this = (glyph.key, glyph.class);
                let stands_in = |(key, _): (char, Class), beside: (char, Class)| {
                    beside.1 == Class::Letter && leet(key, Lens::Leet).is_some()
                };
                self.has_leet |=
                    stands_in(before, this) || (glyph.key != '!' && stands_in(this, before));
                self.has_tall |= matches!(glyph.key, '1' | '|') || character == 'I';
                self.has_symbols |= glyph.class == Class::Symbol;
                match glyph.class {
                    Class::Space if before.0 == '.' => gap = Gap::Clause,
                    Class::Space => gap = gap.max(Gap::Space),
                    Class::Symbol if lens != Lens::Symbols => {
                        gap = gap.max(symbol_gap(glyph.key, before.1, gap))
                    }
                    class => {
                        let gap = match std::mem::replace(&mut gap, Gap::None) {
                            Gap::Decimal if class != Class::Digit => Gap::Clause,
                            gap => gap,
                        };
                        let run = self
                            .units
                            .last()
                            .filter(|last| last.key == glyph.key)
                            .map(|last| last.key_offset);
                        let key_offset = run.unwrap_or(self.key.len() as u32);
                        self.key.extend(run.is_none().then_some(glyph.key));
                        self.units.push(Unit {
                            key: glyph.key,
                            class,
                            accents: glyph.accents,
                            gap,
                            at,
                            key_offset,
                        });
                    }
                }
                self.has_leet |= character == 'I' && before.1 == Class::Letter;
                before = this;
            }
        }
    }

    /// The lenses through which the text reads differently.
    pub fn other_lenses(&self) -> impl Iterator<Item = Lens> {
        [(Lens::Leet, self.has_leet), (Lens::LeetTall, self.has_leet && self.has_tall)]
            .into_iter()
            .filter_map(|(lens, differs)| differs.then_some(lens))
    }

    /// The units that a stretch of the key stands for.
    pub fn units_of(&self, key: Range<usize>) -> Range<usize> {
        let unit_at =
            |offset: usize| self.units.partition_point(|unit| (unit.key_offset as usize) < offset);
        unit_at(key.start)..unit_at(key.end)
    }
}

pub fn has_symbol_at_an_end(entry: &str) -> bool {
    let mut visible = entry.chars().flat_map(glyphs).filter(|glyph| glyph.class != Class::Space);
    visible.next().into_iter().chain(visible.next_back()).any(|glyph| glyph.class == Class::Symbol)
}

fn symbol_gap(symbol: char, before: Class, so_far: Gap) -> Gap {
    match symbol {
        '\'' | '’' if so_far == Gap::None => Gap::Apostrophe,
        '.' | ',' | ':' if before == Class::Digit => Gap::Decimal,
        ',' | '。' | '!' | '?' | ';' | '、' => Gap::Clause,
        // An ellipsis arrives as three points.
        '.' if so_far == Gap::Symbol && before == Class::Symbol => Gap::Clause,
        _ => Gap::Symbol,
    }
}

fn leet(key: char, lens: Lens) -> Option<char> {
    Some(match key {
        '4' | '@' => 'a',
        '3' => 'e',
        '1' | '|' if lens == Lens::LeetTall => 'l',
        '1' | '|' | '!' => 'i',
        '0' => 'o',
        '5' | '$' => 's',
        '7' => 't',
        _ => return None,
    })
}

/// `text` with stand-ins replaced by letters, but only in words that are not mostly digits, so
/// that a number or a model's name stays what it is.
fn unleet(text: &str, lens: Lens) -> Vec<char> {
    let key_of = |character: char| glyphs(character).first().map_or(character, |glyph| glyph.key);
    let is = |character: char, class| {
        glyphs(character).first().is_some_and(|glyph| glyph.class == class)
    };
    let in_word = |character: char| {
        is(character, Class::Letter)
            || is(character, Class::Digit)
            || leet(key_of(character), lens).is_some()
            || glyphs(character).is_empty()
    };
    let mut characters: Vec<char> = text.chars().collect();
    for word in characters.split_mut(|character| !in_word(*character)) {
        // At the end of a word, these are punctuation.
        let length = word
            .iter()
            .rposition(|character| !matches!(key_of(*character), '!' | '|'))
            .map_or(0, |last| last + 1);
        let count = |class| word.iter().filter(|character| is(**character, class)).count();
        if count(Class::Letter) >= count(Class::Digit).max(1) {
            let has_lower_case = word.iter().any(char::is_ascii_lowercase);
            for (index, character) in word[..length].iter_mut().enumerate() {
                let is_tall =
                    *character == 'I' && lens == Lens::LeetTall && has_lower_case && index > 0;
                *character = if is_tall {
                    'l'
                } else {
                    leet(key_of(*character), lens).unwrap_or(*character)
                };
            }
        }
    }
    characters
}
