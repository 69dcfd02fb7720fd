//! The way of a danmu or an event to the bus, from a socket or from the backend.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::ready;
use ovation_protocol::limits::EVENT_BYTES;
use ovation_protocol::v1::{Danmu, Error, ErrorCode, Event, Item, Sent, item};
use ovation_protocol::{Id, RequestKey, Target, unix_ms};
use ovation_store::Receipt;
use smallvec::SmallVec;

use crate::limits::{Account, Charge, Rate};
use crate::node::{Node, Purpose};

/// A user with a danmu in the room this recently must leave half of the budget's burst to others.
const LOUD_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Sender {
    Viewer(Account),
    Moderator,
    /// The backend speaks for a user. It has its own limits and review, but the room's rules hold.
    Backend,
}

impl Node {
    /// Refuses the danmu at once, or returns its receipt.
    pub fn send_danmu(
        self: &Arc<Self>,
        room: &Id,
        danmu: Danmu,
        request_id: &str,
        sender: Sender,
        now_us: u64,
    ) -> Result<Receipt<Sent>, Error> {
        danmu.check()?;
        let request = RequestKey::new(["danmu", room, &danmu.user], request_id)?;
        // A retry must hear what became of the first attempt, not what the limits say now.
        if let Some(sent) = request.and_then(|request| self.store.bus.recall(room, request)) {
            return Ok(ready(Ok(sent)).boxed());
        }
        self.touch(&Target::room(room.clone()));
        let slow_mode = self.rules.read().check_speech(
            room,
            &danmu.user,
            matches!(sender, Sender::Moderator),
            now_us / 1000,
        )?;
        self.words.check(&danmu)?;
        match sender {
            Sender::Moderator => {}
            Sender::Backend => self.pay_for_danmu(room, &danmu.user, None, slow_mode, now_us)?,
            Sender::Viewer(account) => {
                self.pay_for_danmu(room, &danmu.user, Some(account), slow_mode, now_us)?
            }
        }
        if self.review.is_none() || !matches!(sender, Sender::Viewer(_)) {
            return Ok(self.publish_danmu(room, danmu, request));
        }
        let (node, room) = (self.clone(), room.clone());
        let reviewed = async move {
            node.review.as_ref().expect("checked above").ask(&room, &danmu).await?;
            node.publish_danmu(&room, danmu, request).await
        };
        Ok(reviewed.boxed())
    }

    fn publish_danmu(&self, room: &Id, danmu: Danmu, request: Option<RequestKey>) -> Receipt<Sent> {
        self.stats.danmu.add(1);
        self.publish(room, item::Body::Danmu(danmu), request)
    }

    pub fn send_event(
        &self,
        room: &Id,
        event: Event,
        request_id: &str,
    ) -> Result<Receipt<Sent>, Error> {
        Id::check("type", &event.r#type)?;
        if event.data.len() > EVENT_BYTES {
            return Err(Error::invalid(format!(
                "data has {} bytes; the limit is {EVENT_BYTES}",
                event.data.len()
            )));
        }
        Ok(self.publish(
            room,
            item::Body::Event(event),
            RequestKey::new(["event", room, ""], request_id)?,
        ))
    }

    pub fn publish(
        &self,
        room: &Id,
        body: item::Body,
        request: Option<RequestKey>,
    ) -> Receipt<Sent> {
        self.store.bus.publish(
            room,
            Item { offset: 0, time_ms: unix_ms(), body: Some(body) },
            request,
        )
    }

    /// Pays every limit that the danmu falls under, or none of them.
    fn pay_for_danmu(
        &self,
        room: &str,
        user: &str,
        account: Option<Account>,
        slow_mode: Duration,
        now_us: u64,
    ) -> Result<(), Error> {
        let one = |account, rate| Charge { account, rate, units: 1 };
        let mut limits = SmallVec::<[_; 3]>::new();
        if let Some((account, rate)) = account.zip(self.rates.danmu) {
            limits.push((
                one(account.sub(Purpose::Danmu as u64), rate),
                ErrorCode::RateLimited,
                "this user sends too many danmu",
            ));
        }
        let speaker = Account::named(&["speaker", room, user]);
        if !slow_mode.is_zero() {
            // One account for each interval, so that shortening it takes effect at once.
            limits.push((
                one(speaker.sub(slow_mode.as_secs()), Rate::once_in(slow_mode)),
                ErrorCode::SlowMode,
                "the room is in slow mode",
            ));
        }
        let recently = one(speaker, Rate::once_in(LOUD_FOR));
        let mut accounts = self.inbox.accounts.lock();
        let is_loud = !accounts.wait(recently, now_us).is_zero();
        if let Some(budget) = self.rates.room {
            let budget = if is_loud { budget.with_half_the_burst() } else { budget };
            limits.push((
                one(Account::named(&["room", room]), budget),
                ErrorCode::RoomBusy,
                "the room has used its budget of danmu",
            ));
        }
        for (charge, code, message) in &limits {
            let wait = accounts.wait(*charge, now_us);
            if !wait.is_zero() {
                return Err(Error::new(*code, *message).retry_after(wait));
            }
        }
        let now_loud = (self.rates.room.is_some() && !is_loud).then_some(recently);
        limits
            .iter()
            .map(|limit| limit.0)
            .chain(now_loud)
            .for_each(|charge| accounts.pay(charge, now_us));
        Ok(())
    }
}
