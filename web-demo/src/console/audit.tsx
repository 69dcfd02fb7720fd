import { useState } from 'preact/hooks';
import { formatTime } from '../common/format.ts';
import { type Action, type Api, type AuditEntry, causeOf } from './api.ts';
import { usePoll } from './poll.ts';
import { type Texts, useTexts } from './texts.ts';

function detail(action: Action, texts: Texts): string {
  switch (action.action) {
    case 'delete_danmu':
      return `#${action.offset}`;
    case 'mute':
    case 'ban':
      return `${action.user} · ${texts.duration(action.seconds ?? null)}`;
    case 'unmute':
    case 'unban':
      return action.user;
    case 'slow_mode':
      return action.seconds ? texts.duration(action.seconds) : texts.off;
    case 'pin':
      return action.text || texts.off;
    case 'close':
    case 'reopen':
      return '';
  }
}

function undoing({ taken }: AuditEntry): Action | undefined {
  if (taken.action === 'mute') return { action: 'unmute', user: taken.user };
  if (taken.action === 'ban') return { action: 'unban', user: taken.user };
  return undefined;
}

export function Audit({ api }: { api: Api }) {
  const texts = useTexts();
  const polled = usePoll(() => api.audit(), 2000);
  const [refusal, setRefusal] = useState<string>();
  const failure = refusal ?? polled.failure;

  const lift = (room: string | null, action: Action) => {
    setRefusal(undefined);
    api.moderate(room, action).catch((error: unknown) => setRefusal(causeOf(error)));
  };

  return (
    <section class="panel card audit" aria-label={texts.audit}>
      <header>
        <h2>{texts.audit}</h2>
      </header>
      {failure && <p class="banner bad">{failure}</p>}
      <ol>
        {polled.value?.entries.map((entry) => {
          const { time_ms, actor, room, taken } = entry;
          const undo = undoing(entry);
          return (
            <li key={JSON.stringify(entry)}>
              <time title={new Date(time_ms).toLocaleString()}>{formatTime(time_ms)}</time>
              <p>
                <b>{texts.actions[taken.action]}</b> <bdi>{detail(taken, texts)}</bdi>
                <small>
                  {[room ?? texts.everyRoom, actor ?? texts.backend, taken.reason]
                    .filter(Boolean)
                    .join(' · ')}
                </small>
              </p>
              {undo && (
                <button onClick={() => lift(room, undo)}>{texts.actions[undo.action]}</button>
              )}
            </li>
          );
        })}
      </ol>
      {polled.value?.entries.length === 0 && <p class="empty">{texts.nothing}</p>}
    </section>
  );
}
