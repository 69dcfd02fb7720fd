import { useState } from 'preact/hooks';
import { formatCount } from '../common/format.ts';
import { type Action, type Api, causeOf, type RoomReport } from './api.ts';
import { InlineForm } from './inline-form.tsx';
import { usePoll } from './poll.ts';
import { RoomChat } from './room-chat.tsx';
import { useTexts } from './texts.ts';

const SLOW_MODES = [0, 5, 10, 30, 60];
const SANCTIONS = [600, 3600, 86_400, null];

interface Props {
  api: Api;
  room: string;
  onOpen: (room: string) => void;
}

export function RoomPanel({ api, room, onOpen }: Props) {
  const texts = useTexts();
  const { value: report, failure } = usePoll(() => api.room(room));
  const [seconds, setSeconds] = useState<number | null>(600);
  const [outcome, setOutcome] = useState<{ action: Action; refusal?: string }>();

  const act = async (action: Action) => {
    try {
      await api.moderate(room, action);
      setOutcome({ action });
      return true;
    } catch (error) {
      setOutcome({ action, refusal: causeOf(error) });
      return false;
    }
  };

  return (
    <section class="panel card room" aria-label={texts.room}>
      <header>
        <InlineForm
          label={texts.roomId}
          value={room}
          submit={texts.open}
          onSubmit={onOpen}
          required
        />
        {report?.congested && <span class="pill warn">{texts.congested}</span>}
        {report?.stale && <span class="pill warn">{texts.stale}</span>}
        {report?.closed && <span class="pill bad">{texts.closed}</span>}
        {report && (
          <span class="muted">
            {texts.viewers(formatCount(report.viewers))} · {texts.taps(formatCount(report.taps))}
          </span>
        )}
      </header>
      {failure && <p class="banner bad">{failure}</p>}
      <div class="room-controls">
        {report && <RoomControls {...report} act={(action) => void act(action)} />}
        <label>
          {texts.sanctionLength}
          <select
            class="field"
            value={seconds ?? ''}
            onChange={({ currentTarget }) => setSeconds(Number(currentTarget.value) || null)}
          >
            {SANCTIONS.map((length) => (
              <option value={length ?? ''}>{texts.duration(length)}</option>
            ))}
          </select>
        </label>
      </div>
      <RoomChat api={api} room={room} seconds={seconds} act={act} />
      <div role="status">
        {outcome && (
          <p class={outcome.refusal ? 'banner bad' : 'banner good'}>
            {texts.actions[outcome.action.action]}: {outcome.refusal ?? texts.done}
          </p>
        )}
      </div>
    </section>
  );
}

function RoomControls(props: RoomReport & { act: (action: Action) => void }) {
  const { notice, slow_mode_seconds: slowMode, closed, act } = props;
  const texts = useTexts();
  const toggle = closed ? 'reopen' : 'close';
  // The API may have set a length that is not among the choices.
  const choices = [...new Set([...SLOW_MODES, slowMode])].sort((one, other) => one - other);
  return (
    <>
      <div class="notice-row">
        <InlineForm
          key={notice}
          label={texts.notice}
          value={notice}
          submit={texts.actions.pin}
          onSubmit={(text) => act({ action: 'pin', text })}
        />
        <button onClick={() => act({ action: toggle })}>{texts.actions[toggle]}</button>
      </div>
      <label>
        {texts.actions.slow_mode}
        <select
          class="field"
          value={slowMode}
          onChange={({ currentTarget }) =>
            act({ action: 'slow_mode', seconds: Number(currentTarget.value) })
          }
        >
          {choices.map((length) => (
            <option value={length}>{length ? texts.duration(length) : texts.off}</option>
          ))}
        </select>
      </label>
    </>
  );
}
