//! How far the ledger is folded into SQL.

use ovation_protocol::v1::Error;
use sqlx::AnyConnection;

use super::Database;
use super::statement::{number, run};

/// One partition's step forward, which holds only if nobody else has moved it.
#[derive(Clone, Copy, Debug)]
pub struct Advance {
    pub partition: u32,
    pub from: u64,
    pub to: u64,
}

impl Database {
    /// Ties the database to the ledger log named by `epoch`. After another log, offsets start over,
    /// and so must the versions that were taken from them.
    pub async fn adopt_ledger(&self, epoch: u64, partitions: u32) -> Result<(), Error> {
        self.write(async {
            let mut transaction = self.begin_alone().await?;
            let known = run(
                &mut transaction,
                "SELECT part FROM ledger_offsets WHERE epoch = ?",
                &[epoch.into()],
            )
            .await?;
            if known.is_empty() {
                run(&mut transaction, "UPDATE counts SET version = 0", &[]).await?;
                run(&mut transaction, "DELETE FROM ledger_offsets", &[]).await?;
                for partition in 0..u64::from(partitions) {
                    run(
                        &mut transaction,
                        "INSERT INTO ledger_offsets VALUES (?, ?, 0)",
                        &[partition.into(), epoch.into()],
                    )
                    .await?;
                }
            }
            Ok((transaction, ()))
        })
        .await
    }

    /// The offset of the last record folded, for each partition.
    pub async fn applied(&self) -> Result<Vec<u64>, Error> {
        self.read(async { load(&mut *self.readers.acquire().await?).await }).await
    }
}

pub(super) async fn load(connection: &mut AnyConnection) -> sqlx::Result<Vec<u64>> {
    let rows = run(connection, "SELECT applied FROM ledger_offsets ORDER BY part", &[]).await?;
    rows.iter().map(|row| number(row, 0)).collect()
}

/// Compares and sets, which also locks the partition until the transaction ends.
pub(super) async fn advance(connection: &mut AnyConnection, step: Advance) -> sqlx::Result<bool> {
    let update =
        sqlx::query("UPDATE ledger_offsets SET applied = ? WHERE part = ? AND applied = ?")
            .bind(step.to as i64)
            .bind(i64::from(step.partition))
            .bind(step.from as i64);
    Ok(update.execute(connection).await?.rows_affected() == 1)
}
