import type { Mode } from '@ovation/client';
import { ArrowDownToLine, ArrowUpToLine, MoveLeft, SendHorizontal } from 'lucide';
import { useState } from 'preact/hooks';
import { cssColor } from '../common/format.ts';
import { Icon } from '../common/icon.tsx';
import { useStore } from '../common/store.ts';
import type { Session } from './session.ts';
import { useTexts } from './texts.ts';

const COLORS = [
  ['white', 0xffffff],
  ['pink', 0xff6699],
  ['yellow', 0xffd302],
  ['green', 0x7ce38b],
  ['blue', 0x66ccff],
  ['violet', 0xc79bff],
] as const;
const MODES = [
  ['scroll', MoveLeft],
  ['top', ArrowUpToLine],
  ['bottom', ArrowDownToLine],
] as const;
const MOST_CHARACTERS = 200;

/** Where the visitor's own video is, if they play one. */
function videoMs(): number | undefined {
  const video = document.querySelector('video');
  return video ? Math.round(video.currentTime * 1000) : undefined;
}

export function Composer({ session }: { session: Session }) {
  const texts = useTexts();
  const access = useStore(session.access);
  const { closed } = useStore(session.roomState);
  const name = useStore(session.name);
  const [draft, setDraft] = useState('');
  const [color, setColor] = useState(0xffffff);
  const [mode, setMode] = useState<Mode>('scroll');

  const send = async () => {
    const text = draft.trim();
    if (!text) return;
    setDraft('');
    const sent = await session.send(text, { color, mode, videoMs: videoMs() });
    // A refused text comes back to be tried again, unless the visitor has begun another.
    if (!sent) setDraft((newer) => newer || text);
  };

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        void send();
      }}
    >
      <fieldset class="composer" disabled={access !== 'write' || closed}>
        <div class="choices" role="radiogroup" aria-label={texts.color}>
          {COLORS.map(([label, value]) => (
            <input
              class="swatch"
              type="radio"
              name="color"
              aria-label={texts.colors[label]}
              style={{ color: cssColor(value) }}
              checked={value === color}
              onChange={() => setColor(value)}
            />
          ))}
        </div>
        <div class="choices modes" role="radiogroup" aria-label={texts.mode}>
          {MODES.map(([value, shape]) => (
            <label title={texts.modes[value]}>
              <input
                type="radio"
                name="mode"
                aria-label={texts.modes[value]}
                checked={value === mode}
                onChange={() => setMode(value)}
              />
              <Icon shape={shape} />
            </label>
          ))}
        </div>
        <div class="draft">
          <input
            class="field"
            aria-label={texts.danmu}
            placeholder={name ? texts.sayAs(name) : texts.danmu}
            autocomplete="off"
            enterkeyhint="send"
            value={draft}
            // The limit is in code points, and `maxlength` would count an emoji as two.
            onInput={({ currentTarget: field }) => {
              const clipped = Array.from(field.value).slice(0, MOST_CHARACTERS).join('');
              if (clipped !== field.value) field.value = clipped;
              setDraft(clipped);
            }}
          />
          <button class="primary">
            {texts.send}
            <Icon shape={SendHorizontal} />
          </button>
        </div>
      </fieldset>
    </form>
  );
}
