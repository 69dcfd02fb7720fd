//! The request ids of the last minute's danmu and events, kept so that a retry is still recognised
//! after a restart. A write reaches the kernel before its item is delivered, which outlasts
//! `kill -9`. It is not synced: few machines come back from a power cut within a minute.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use ovation_protocol::RequestKey;
use ovation_protocol::limits::RETRY_WINDOW_MS;
use ovation_protocol::v1::Position;

use crate::Repeats;

/// The request's hash, its time, and the epoch and offset of its item.
const ENTRY_BYTES: usize = 32;

/// Two files take turns, a minute each, so the one that is emptied holds nothing that is needed.
pub struct Journal {
    files: [File; 2],
    minute: u64,
}

impl Journal {
    pub fn open(folder: &Path, now_ms: u64) -> io::Result<(Self, Repeats<Position>)> {
        let mut entries = Vec::new();
        let mut open = |name| {
            let (mut file, mut bytes) = (
                File::options().read(true).append(true).create(true).open(folder.join(name))?,
                Vec::new(),
            );
            file.read_to_end(&mut bytes)?;
            file.set_len((bytes.len() - bytes.len() % ENTRY_BYTES) as u64)?;
            let numbers: Vec<u64> =
                bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
            entries.extend_from_slice(numbers.as_chunks::<4>().0);
            io::Result::Ok(file)
        };
        let files = [open("requests.0")?, open("requests.1")?];
        entries.sort_by_key(|[_, time_ms, ..]| *time_ms);
        let mut repeats = Repeats::default();
        for [request, time_ms, epoch, offset] in entries
            .into_iter()
            .filter(|[_, time_ms, ..]| now_ms.abs_diff(*time_ms) < RETRY_WINDOW_MS)
        {
            repeats.check(RequestKey::from_wire(request), time_ms, Position { epoch, offset });
        }
        Ok((Self { files, minute: now_ms / RETRY_WINDOW_MS }, repeats))
    }

    pub fn note(
        &mut self,
        request: RequestKey,
        time_ms: u64,
        position: Position,
    ) -> io::Result<()> {
        let minute = self.minute.max(time_ms / RETRY_WINDOW_MS);
        let file = &mut self.files[minute as usize % 2];
        if std::mem::replace(&mut self.minute, minute) != minute {
            file.set_len(0)?;
        }
        file.write_all(
            [RequestKey::to_wire(Some(request)), time_ms, position.epoch, position.offset]
                .map(u64::to_le_bytes)
                .as_flattened(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_remembers_the_last_minute_and_the_files_hold_little_more() {
        let (folder, key) =
            (tempfile::tempdir().unwrap(), |second| RequestKey::from_wire(second).unwrap());
        let (mut journal, _) = Journal::open(folder.path(), 0).unwrap();
        for second in 1..=200 {
            journal
                .note(key(second), second * 1000, Position { epoch: 7, offset: second })
                .unwrap();
        }
        journal.files[1].write_all(b"torn").unwrap();
        let (journal, repeats) = Journal::open(folder.path(), 200_000).unwrap();
        assert_eq!(repeats.recall(key(141), 200_000), Some(Position { epoch: 7, offset: 141 }));
        assert_eq!(repeats.recall(key(140), 200_000), None);
        assert_eq!(
            journal.files.map(|file| file.metadata().unwrap().len() / ENTRY_BYTES as u64),
            [60, 21]
        );
    }
}
