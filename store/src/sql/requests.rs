//! The marks' request ids of the last minute, for a ledger that has no log to find them in.

use ovation_protocol::RequestKey;
use ovation_protocol::limits::RETRY_WINDOW_MS;
use ovation_protocol::v1::Error;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::Database;
use super::statement::{Value, number, run};
use crate::{Record, Repeats};

impl Database {
    pub(crate) async fn recent_requests(&self) -> Result<Repeats, Error> {
        let commit = |row: &AnyRow| Ok((number(row, 0)?, row.try_get::<Vec<u8>, _>(1)?));
        let mut repeats = Repeats::default();
        for (at_ms, requests) in self
            .query("SELECT at_ms, requests FROM recent_requests ORDER BY at_ms", &[], commit)
            .await?
        {
            for hash in requests.as_chunks().0 {
                repeats.check(RequestKey::from_wire(u64::from_le_bytes(*hash)), at_ms, ());
            }
        }
        Ok(repeats)
    }
}

pub(super) async fn save(connection: &mut AnyConnection, records: &[Record]) -> sqlx::Result<()> {
    let marks = records.iter().flat_map(|record| &record.changes.marks);
    let requests: Vec<u8> = marks
        .filter(|mark| mark.request != 0)
        .flat_map(|mark| mark.request.to_le_bytes())
        .collect();
    if let Some(now_ms) = records.last().map(Record::time_ms).filter(|_| !requests.is_empty()) {
        let expired = now_ms.saturating_sub(RETRY_WINDOW_MS);
        run(connection, "DELETE FROM recent_requests WHERE at_ms < ?", &[expired.into()]).await?;
        run(
            connection,
            "INSERT INTO recent_requests VALUES (?, ?)",
            &[now_ms.into(), Value::Bytes(&requests)],
        )
        .await?;
    }
    Ok(())
}
