import { Users } from 'lucide';
import { useEffect, useState } from 'preact/hooks';
import { formatRate } from '../common/format.ts';
import { Icon } from '../common/icon.tsx';
import { useStore } from '../common/store.ts';
import { readCrowd, sendGift, setCrowd } from './demo-api.ts';
import { type GiftName, GIFTS } from './gifts.ts';
import type { Session } from './session.ts';
import { useTexts } from './texts.ts';

/** The crowd's slider and the gifts. They exist under `ovation demo`, in its own room. */
export function DemoControls({ session }: { session: Session }) {
  const texts = useTexts();
  const connected = useStore(session.connection) === 'connected';
  const name = useStore(session.name);
  const mayWrite = useStore(session.access) === 'write';
  const [level, setLevel] = useState<number>();

  const report = (error: unknown) => session.alert({ cause: 'request', message: String(error) });
  // Read again after a reconnect, since a restarted node has its first level again.
  useEffect(() => {
    if (connected) readCrowd().then(setLevel, report);
  }, [connected]);

  if (level === undefined) return null;
  const mood = texts.moods[Math.ceil(level / 25)];
  return (
    <div class="demo-controls">
      <section class="panel crowd">
        <label for="crowd">
          <Icon shape={Users} />
          {texts.crowd}
        </label>
        <input
          id="crowd"
          type="range"
          min="0"
          max="100"
          step="5"
          value={level}
          aria-valuetext={`${level}, ${mood ?? ''}`}
          style={{ '--level': `${level}%` }}
          onInput={({ currentTarget }) => setLevel(currentTarget.valueAsNumber)}
          onChange={({ currentTarget }) => void setCrowd(currentTarget.valueAsNumber).catch(report)}
        />
        <b class="wide-only">{mood}</b>
        <Rates session={session} />
      </section>
      <section class="panel gifts" aria-label={texts.sendGift}>
        {(Object.keys(GIFTS) as GiftName[]).map((gift) => (
          <button
            aria-label={`${texts.sendGift}: ${texts.gifts[gift]}`}
            disabled={!mayWrite}
            onClick={() => void sendGift({ gift, name }).catch(report)}
          >
            <span>{GIFTS[gift]}</span>
            <small class="wide-only">{texts.gifts[gift]}</small>
          </button>
        ))}
      </section>
    </div>
  );
}

function Rates({ session }: { session: Session }) {
  const texts = useTexts();
  const { danmu, taps } = useStore(session.meter.rates);
  return (
    <p class="muted wide-only">
      <span>{texts.crowdHelp}</span>
      <span>{texts.rates(formatRate(danmu), formatRate(taps))}</span>
    </p>
  );
}
