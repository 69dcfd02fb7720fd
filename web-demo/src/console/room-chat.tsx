import { Ban, type IconNode, MicOff, Trash2 } from 'lucide';
import { useRef, useState } from 'preact/hooks';
import { formatTime, userColor } from '../common/format.ts';
import { Icon } from '../common/icon.tsx';
import type { Action, Api } from './api.ts';
import { usePoll } from './poll.ts';
import { useTexts } from './texts.ts';
import { type DanmuLine, extend, isAt, type Line, type Transcript } from './transcript.ts';

/** An answer holds 200 items, so this keeps up with twice a room's default budget. */
const POLL_MS = 500;

interface Props {
  api: Api;
  room: string;
  /** How long a mute or ban lasts; null is for good. */
  seconds: number | null;
  act: (action: Action) => Promise<boolean>;
}

export function RoomChat({ api, room, seconds, act }: Props) {
  const texts = useTexts();
  const { value } = usePoll<Transcript>(
    async (previous) => extend(previous, await api.items(room, previous?.position)),
    POLL_MS,
  );
  // The list stands still while it is pointed at or focused, or a click could ban the wrong user.
  const [held, setHeld] = useState<Line[]>();
  const list = useRef<HTMLOListElement>(null);
  const lines = held ?? value?.lines ?? [];
  const hold = () => setHeld(lines.length > 0 ? lines : undefined);

  const remove = async ({ position }: DanmuLine) => {
    if (!(await act({ action: 'delete_danmu', ...position }))) return;
    // The focus would be lost with the line's button.
    if (list.current?.matches(':focus-within')) list.current.focus({ preventScroll: true });
    setHeld((shown) => shown?.filter((line) => !isAt(line, position)));
  };

  const button = (label: string, shape: IconNode, run: () => Promise<unknown>) => (
    <button class="quiet" aria-label={label} title={label} onClick={() => void run()}>
      <Icon shape={shape} />
    </button>
  );

  return (
    <div class="transcript">
      <ol
        ref={list}
        tabIndex={-1}
        aria-label={texts.chat}
        onPointerEnter={hold}
        onFocusIn={hold}
        onPointerLeave={({ pointerType }) => {
          // A finger leaves just before its click lands, so it resumes with the button instead.
          if (pointerType === 'mouse') setHeld(undefined);
        }}
        onFocusOut={({ currentTarget, relatedTarget: next }) => {
          const stays = next instanceof Node && currentTarget.contains(next);
          if (!stays && !currentTarget.matches(':hover')) setHeld(undefined);
        }}
      >
        {lines.toReversed().map((line) =>
          line.kind === 'gap' ? (
            <li key={line.key} class="banner warn">
              {texts.gap}
            </li>
          ) : (
            <li key={line.key}>
              <time>{formatTime(line.timeMs)}</time>
              <p>
                <bdi title={line.user} style={{ color: userColor(line.user) }}>
                  {line.name}
                </bdi>{' '}
                <bdi>{line.text}</bdi>
              </p>
              {line.position.offset > 0 &&
                button(texts.actions.delete_danmu, Trash2, () => remove(line))}
              {button(texts.actions.mute, MicOff, () =>
                act({ action: 'mute', user: line.user, seconds }),
              )}
              {button(texts.actions.ban, Ban, () =>
                act({ action: 'ban', user: line.user, seconds }),
              )}
            </li>
          ),
        )}
      </ol>
      {lines.length === 0 && <p class="empty">{texts.nothing}</p>}
      {held && (
        <button class="pill warn held" onClick={() => setHeld(undefined)}>
          {texts.held}
        </button>
      )}
    </div>
  );
}
