import { formatCount, formatRate } from '../common/format.ts';
import type { Api, Hot } from './api.ts';
import { usePoll } from './poll.ts';
import { useTexts } from './texts.ts';

export function Hottest({ api, onOpen }: { api: Api; onOpen: (room: string) => void }) {
  const texts = useTexts();
  const { value } = usePoll(() => api.hot());
  return (
    <div class="hottest">
      <Ranking title={texts.hotRooms} list={value?.rooms ?? []} onOpen={onOpen} />
      <Ranking title={texts.hotPosts} list={value?.posts ?? []} />
    </div>
  );
}

function Ranking(props: { title: string; list: Hot[]; onOpen?: (id: string) => void }) {
  const { title, list, onOpen } = props;
  const texts = useTexts();
  const most = list[0]?.per_second || 1;
  return (
    <section class="panel card ranking" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="muted">{texts.requestsPerSecond}</span>
      </header>
      <ol>
        {list.map(({ id, per_second, viewers }) => (
          <li key={id} style={{ '--share': `${(100 * per_second) / most}%` }}>
            {onOpen ? <button onClick={() => onOpen(id)}>{id}</button> : <span>{id}</span>}
            {viewers !== undefined && <small>{texts.viewers(formatCount(viewers))}</small>}
            <b>{formatRate(per_second)}</b>
          </li>
        ))}
      </ol>
      {list.length === 0 && <p class="empty">{texts.nothing}</p>}
    </section>
  );
}
