import { ArrowDown, Pin } from 'lucide';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { userColor } from '../common/format.ts';
import { Icon } from '../common/icon.tsx';
import { useStore } from '../common/store.ts';
import type { ChatLog, Line } from './chat-log.ts';
import { Composer } from './composer.tsx';
import { GIFTS } from './gifts.ts';
import type { Session } from './session.ts';
import { Alerts, Conditions } from './status.tsx';
import { type Texts, useTexts } from './texts.ts';

/** How far from the end the list may be scrolled and still count as following it. */
const SLACK_PX = 24;

export function Chat({ session }: { session: Session }) {
  const texts = useTexts();
  const { notice } = useStore(session.roomState);
  return (
    <section class="panel chat" aria-label={texts.chat}>
      <h2 class="wide-only">{texts.chat}</h2>
      {notice && (
        <p class="notice" role="note" aria-label={texts.pinned}>
          <Icon shape={Pin} />
          <span>{notice}</span>
        </p>
      )}
      <Lines log={session.chat} />
      <Conditions session={session} />
      <Alerts session={session} />
      <Composer session={session} />
    </section>
  );
}

function Lines({ log }: { log: ChatLog }) {
  const texts = useTexts();
  const lines = useStore(log.shown);
  const held = useStore(log.held);
  const list = useRef<HTMLDivElement>(null);

  // The list is a reversed flex box, so 0 is its end, and it stays there as lines come or go.
  useLayoutEffect(() => {
    if (!held) list.current?.scrollTo({ top: 0 });
  }, [held]);

  return (
    <div class="lines">
      {/* A screen reader could not keep up with a crowd, so lines are not announced. */}
      <div
        ref={list}
        role="log"
        aria-live="off"
        aria-label={texts.messages}
        tabIndex={0}
        onScroll={({ currentTarget }) => log.held.set(currentTarget.scrollTop < -SLACK_PX)}
      >
        <ol>{lines.map((line) => row(line, texts))}</ol>
      </div>
      {lines.length === 0 && <p class="no-lines muted">{texts.noMessages}</p>}
      {held && (
        <button class="primary catch-up" onClick={() => log.held.set(false)}>
          <Icon shape={ArrowDown} />
          {texts.catchUp}
        </button>
      )}
    </div>
  );
}

function row(line: Line, texts: Texts) {
  switch (line.kind) {
    case 'danmu':
      return (
        <li key={line.key} class={line.own ? 'own' : undefined}>
          <bdi class="name" style={{ color: userColor(line.user) }}>
            {line.name}
          </bdi>{' '}
          <bdi>{line.text}</bdi>
        </li>
      );
    case 'gift':
      return (
        <li key={line.key} class="gift">
          <bdi class="name">{line.name}</bdi> {texts.gave(texts.gifts[line.gift])}{' '}
          {GIFTS[line.gift]}
        </li>
      );
    case 'gap':
      return (
        <li key={line.key} class="gap">
          {texts.gap}
        </li>
      );
  }
}
