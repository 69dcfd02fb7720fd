//! Word lists as operators save them.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

/// Four times the largest public list's file, and several times its entries.
pub const LIST_BYTES: usize = 8 << 20;
const MOST_ENTRIES: usize = 700_000;
const ENTRY_CHARS: usize = ovation_protocol::limits::DANMU_CHARS;

const LINE_ENDS: [char; 3] = ['\n', '\r', '\u{2028}'];
/// These can part entries, but also stand in a phrase or before a second column.
const LOOSE_SEPARATORS: [char; 5] = [',', '，', ';', '；', '\t'];

#[derive(Debug, thiserror::Error)]
pub enum ListError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the list is larger than 8 MiB")]
    TooLarge,
    #[error("line {0} is not UTF-8 text: save the list as UTF-8")]
    NotUtf8(usize),
    #[error(
        "the line {0:?} could be one entry, several, or columns: put each entry on a line of its own"
    )]
    Ambiguous(String),
    #[error("the list has more than {MOST_ENTRIES} entries")]
    TooMany,
    #[error(
        "the entry that begins {0:?} is longer than any danmu: put each entry on a line of its own"
    )]
    EntryTooLong(String),
}

pub fn read_list(file: &Path) -> Result<Vec<String>, ListError> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(LIST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    parse_list(&bytes)
}

pub fn parse_list(bytes: &[u8]) -> Result<Vec<String>, ListError> {
    if bytes.len() > LIST_BYTES {
        return Err(ListError::TooLarge);
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if let Some(line) = text.lines().position(|line| {
        line.contains('\0') || (is_damaged && line.contains(char::REPLACEMENT_CHARACTER))
    }) {
        return Err(ListError::NotUtf8(line + 1));
    }
    let is_padding = |character: char| {
        character.is_whitespace()
            || character == '\u{FEFF}'
            || LOOSE_SEPARATORS.contains(&character)
    };
    let lines: Vec<&str> = text
        .split(LINE_ENDS)
        .map(|line| line.trim_matches(is_padding))
        .filter(|line| !line.is_empty())
        .collect();
    let most_have = |separators: &[char]| {
        2 * lines.iter().filter(|line| line.contains(separators)).count() > lines.len()
    };
    // In a few lines of many, a comma is punctuation and a bar is a disguised letter.
    let (by_comma, by_bar) = (most_have(&LOOSE_SEPARATORS), most_have(&['|']));
    let is_ambiguous = |line: &&&str| {
        (by_comma && line.contains(LOOSE_SEPARATORS))
            || (line.matches(',').count() > 1 && !line.contains(' '))
    };
    if let Some(line) = lines.iter().find(is_ambiguous).filter(|_| lines.len() > 1) {
        return Err(ListError::Ambiguous(line.chars().take(40).collect()));
    }
    let parts = |character| {
        character == '、'
            || (by_bar && character == '|')
            || (by_comma && LOOSE_SEPARATORS.contains(&character))
    };
    check_list(lines.iter().flat_map(|line| line.split(parts)).map(|entry| unquote(entry.trim())))
}

/// The distinct entries that are not blank, in order.
pub fn check_list<'a>(entries: impl Iterator<Item = &'a str>) -> Result<Vec<String>, ListError> {
    let (mut seen, mut list) = (HashSet::new(), Vec::new());
    for entry in entries.map(str::trim).filter(|entry| !entry.is_empty() && seen.insert(*entry)) {
        if entry.chars().count() > ENTRY_CHARS {
            return Err(ListError::EntryTooLong(entry.chars().take(20).collect()));
        }
        if list.len() == MOST_ENTRIES {
            return Err(ListError::TooMany);
        }
        list.push(entry.to_owned());
    }
    Ok(list)
}

/// Spreadsheets put quotes around a cell.
fn unquote(entry: &str) -> &str {
    entry.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_a_list_gives_the_same_entries() {
        let utf16: Vec<u8> =
            "\u{FEFF}笨蛋\r\njunk\r\nfree gold".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let files = [
            "笨蛋\njunk\nfree gold",
            "\u{FEFF}笨蛋\r\n\r\n  junk\u{3000}\rfree gold\njunk\n",
            "笨蛋,\njunk,\nfree gold,\n",
            "笨蛋、junk、free gold",
            "笨蛋|junk|free gold\n",
            "笨蛋，junk, free gold",
            "\"笨蛋\";\"junk\";\"free gold\"",
        ];
        for file in files.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
            assert_eq!(
                parse_list(file).unwrap(),
                ["笨蛋", "junk", "free gold"],
                "{}",
                String::from_utf8_lossy(file)
            );
        }
    }

    #[test]
    fn a_comma_in_one_phrase_of_many_is_punctuation() {
        assert_eq!(
            parse_list(b"junk\nhello, sucker\nscam").unwrap(),
            ["junk", "hello, sucker", "scam"]
        );
    }

    #[test]
    fn a_list_that_could_be_read_in_two_ways_is_refused() {
        for file in ["hello, sucker\nyou, fool", "junk\t1\nscam\t2", "junk,scam,fool\nnoob\nidiot"]
        {
            assert!(matches!(parse_list(file.as_bytes()), Err(ListError::Ambiguous(_))), "{file}");
        }
        assert_eq!(parse_list(b"he|l\njunk\nscam").unwrap(), ["he|l", "junk", "scam"]);
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert_eq!(
            parse_list(b"junk\n\xB1\xBF\xB5\xB0").unwrap_err().to_string(),
            "line 2 is not UTF-8 text: save the list as UTF-8"
        );
    }
}
