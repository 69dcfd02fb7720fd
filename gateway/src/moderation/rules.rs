//! The mutes, bans and room states that are in force, folded from the moderation log.

use std::collections::HashMap;
use std::time::Duration;

use ovation_protocol::v1::moderate::Action;
use ovation_protocol::v1::{Error, ErrorCode, RoomState, Sanction};
use ovation_store::sql::AuditEntry;

const FOR_GOOD: u64 = u64::MAX;

/// When each user's sanction ends in each room, where the empty room stands for all.
#[derive(Default)]
struct Sanctions(HashMap<String, HashMap<String, u64>>);

impl Sanctions {
    fn impose(&mut self, room: &str, sanction: &Sanction, at_ms: u64) {
        let until_ms =
            sanction.seconds.map_or(FOR_GOOD, |seconds| at_ms + u64::from(seconds) * 1000);
        self.0.entry(room.into()).or_default().insert(sanction.user.clone(), until_ms);
    }

    fn lift(&mut self, room: &str, user: &str) {
        if let Some(users) = self.0.get_mut(room) {
            users.remove(user);
        }
    }

    fn refusal(
        &self,
        user: &str,
        room: &str,
        now_ms: u64,
        code: ErrorCode,
        message: &str,
    ) -> Option<Error> {
        let until_ms =
            [room, ""].into_iter().filter_map(|room| self.0.get(room)?.get(user).copied()).max()?;
        match until_ms {
            FOR_GOOD => Some(Error::new(code, message)),
            _ => (until_ms > now_ms).then(|| {
                Error::new(code, message).retry_after(Duration::from_millis(until_ms - now_ms))
            }),
        }
    }

    fn prune(&mut self, now_ms: u64) {
        self.0.retain(|_, users| {
            users.retain(|_, until_ms| *until_ms > now_ms);
            !users.is_empty()
        });
    }
}

#[derive(Default)]
pub struct Rules {
    /// The last entry of the log that is folded in.
    pub seq: u64,
    mutes: Sanctions,
    bans: Sanctions,
    rooms: HashMap<String, RoomState>,
}

impl Rules {
    pub fn apply(&mut self, entry: &AuditEntry) {
        self.seq = entry.seq;
        let room = &entry.action.room;
        let mut state = self.state(room);
        match &entry.action.action {
            Some(Action::Mute(sanction)) => self.mutes.impose(room, sanction, entry.at_ms),
            Some(Action::Unmute(user)) => self.mutes.lift(room, user),
            Some(Action::Ban(sanction)) => self.bans.impose(room, sanction, entry.at_ms),
            Some(Action::Unban(user)) => self.bans.lift(room, user),
            Some(Action::SlowModeSeconds(seconds)) => state.slow_mode_seconds = *seconds,
            Some(Action::Notice(notice)) => state.notice.clone_from(notice),
            Some(Action::Closed(closed)) => state.closed = *closed,
            Some(Action::DeleteDanmu(_)) | None => {}
        }
        if state == RoomState::default() {
            self.rooms.remove(room);
        } else {
            self.rooms.insert(room.clone(), state);
        }
    }

    pub fn prune(&mut self, now_ms: u64) {
        self.mutes.prune(now_ms);
        self.bans.prune(now_ms);
    }

    pub fn state(&self, room: &str) -> RoomState {
        self.rooms.get(room).cloned().unwrap_or_default()
    }

    /// The refusal for `user` in `room`, if it is banned there or everywhere.
    pub fn ban(&self, user: &str, room: &str, now_ms: u64) -> Option<Error> {
        self.bans.refusal(user, room, now_ms, ErrorCode::Banned, "this user is banned")
    }

    pub fn check_open(&self, room: &str) -> Result<(), Error> {
        if self.rooms.get(room).is_some_and(|state| state.closed) {
            return Err(Error::new(ErrorCode::RoomClosed, "the room is closed"));
        }
        Ok(())
    }

    /// Refuses a danmu of `user`, or returns the room's slow-mode interval.
    pub fn check_speech(
        &self,
        room: &str,
        user: &str,
        is_moderator: bool,
        now_ms: u64,
    ) -> Result<Duration, Error> {
        let muted =
            || self.mutes.refusal(user, room, now_ms, ErrorCode::Muted, "this user is muted");
        if let Some(refusal) = self.ban(user, room, now_ms).or_else(muted) {
            return Err(refusal);
        }
        if !is_moderator {
            self.check_open(room)?;
        }
        Ok(Duration::from_secs(
            self.rooms.get(room).map_or(0, |state| state.slow_mode_seconds.into()),
        ))
    }
}

#[cfg(test)]
mod tests {
    use ovation_protocol::v1::Moderate;

    use super::*;

    #[test]
    fn a_mute_holds_in_its_room_until_it_ends_and_one_for_all_rooms_everywhere() {
        let mut rules = Rules::default();
        for (room, user, seconds) in [("a", "ann", Some(10)), ("", "bob", None)] {
            let action = Some(Action::Mute(Sanction { user: user.into(), seconds }));
            let action = Moderate { room: room.into(), action, reason: String::new() };
            rules.apply(&AuditEntry { seq: 1, at_ms: 1_000, actor: String::new(), action });
        }
        let wait = |room, user, now_ms| {
            rules
                .check_speech(room, user, false, now_ms)
                .err()
                .map(|refusal| refusal.retry_after_ms)
        };
        assert_eq!(wait("a", "ann", 4_000), Some(7_000));
        assert_eq!(wait("a", "ann", 11_000), None);
        assert_eq!(wait("b", "ann", 4_000), None);
        assert_eq!(wait("b", "bob", 999_000), Some(0));
    }
}
