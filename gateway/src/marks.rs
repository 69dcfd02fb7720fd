//! The way of a mark to the ledger and back, from a socket or from the backend.

use ovation_protocol::v1::{Error, MarkChange, MarkKind, MarkPage, Marks};
use ovation_protocol::{Counts, Id, RequestKey, Target, limits};
use ovation_store::sql::{Database, ListOf};
use ovation_store::{Change, Receipt};

use crate::node::Node;

pub fn change(
    kind: MarkKind,
    target: &str,
    user: &str,
    on: bool,
    request_id: &str,
) -> Result<Change, Error> {
    let target = Target::of_mark(kind, target)?;
    Id::check("user", user)?;
    // The wish is part of the key, so an id that is wrongly reused for the opposite loses nothing.
    let wish = format_args!("mark {} {on}", kind as i32);
    let request = if request_id.is_empty() {
        None
    } else {
        RequestKey::new([&wish.to_string(), &target.id, user], request_id)?
    };
    Ok(Change::Mark(
        target,
        MarkChange {
            kind: kind.into(),
            user: user.into(),
            on,
            request: RequestKey::to_wire(request),
        },
    ))
}

impl Node {
    pub fn set_marks(&self, changes: Vec<Change>) -> Receipt<()> {
        self.stats.marks.add(changes.len() as u64);
        let mut heat = self.heat.lock();
        changes.iter().for_each(|change| heat.touch(change.target()));
        self.store.ledger.append(changes)
    }

    pub async fn marked(
        &self,
        user: &Id,
        kind: MarkKind,
        targets: &[String],
    ) -> Result<Marks, Error> {
        limits::check_batch("targets", targets.len())?;
        let targets = targets
            .iter()
            .map(|target| Target::of_mark(kind, target))
            .collect::<Result<Vec<_>, _>>()?;
        self.store.ledger.marked(user, kind, &targets).await
    }

    pub async fn counts(&self, targets: &[Target]) -> Result<Vec<Counts>, Error> {
        targets.iter().for_each(|target| self.touch(target));
        self.store.ledger.counts(targets).await.into_iter().collect()
    }
}

pub async fn list(
    database: &Database,
    kind: MarkKind,
    of: &ListOf,
    after: &str,
    limit: u32,
) -> Result<MarkPage, Error> {
    kind.target_kind()?;
    database.list_marks(kind, of, after, limits::page_size(limit)?).await
}
