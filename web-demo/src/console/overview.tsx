import { formatCount } from '../common/format.ts';
import type { Api, Nodes } from './api.ts';
import { Chart } from './chart.tsx';
import { usePoll } from './poll.ts';
import { useTexts } from './texts.ts';
import { advance, type Traffic } from './traffic.ts';

const CHARTS = [
  ['viewers', '#8fd3ff'],
  ['danmu', '#b794ff'],
  ['taps', '#ff5c8a'],
  ['marks', '#ffc857'],
  ['deliveries', '#4ade9b'],
  ['refusals', '#ffa26b'],
  ['drops', '#ff8080'],
  ['lag', '#5eead4'],
] as const;

/** The charts, and the health of nodes and dependencies: all from one request a second. */
export function Overview({ api }: { api: Api }) {
  const texts = useTexts();
  const { value, failure } = usePoll<{ report: Nodes; traffic: Traffic }>(async (previous) => {
    const report = await api.nodes();
    return { report, traffic: advance(previous?.traffic, report.nodes, Date.now() / 1000) };
  });
  return (
    <>
      <div class={failure ? 'charts outdated' : 'charts'}>
        {failure && (
          <p class="banner bad" role="alert">
            {texts.outdated(failure)}
          </p>
        )}
        {CHARTS.map(([metric, color]) => (
          <Chart
            key={metric}
            title={texts.metrics[metric]}
            color={color}
            metric={metric}
            samples={value?.traffic.samples ?? []}
          />
        ))}
      </div>
      {value && <Health {...value.report} known={!failure} />}
    </>
  );
}

function Health({ nodes, dependencies, known }: Nodes & { known: boolean }) {
  const texts = useTexts();
  const status = (away: boolean, label: string) => (
    <span class={`pill ${!known ? 'warn' : away ? 'bad' : 'good'}`}>{label}</span>
  );
  const word = (away: boolean) => (!known ? texts.unknown : away ? texts.away : texts.healthy);
  return (
    <section class="panel card health" aria-label={texts.nodes}>
      <header>
        <h2>{texts.nodes}</h2>
        {dependencies.map((name) => {
          const away = nodes.some((node) => node.away.includes(name));
          return status(away, `${name}: ${word(away)}`);
        })}
      </header>
      <table>
        <thead>
          <tr>
            <th>{texts.node}</th>
            <th>{texts.sockets}</th>
            <th>{texts.metrics.lag}</th>
            <th>{texts.status}</th>
          </tr>
        </thead>
        <tbody>
          {nodes.map(({ name, sockets, lag_ms, away }) => (
            <tr key={name}>
              <td>{name}</td>
              <td>{formatCount(sockets)}</td>
              <td>{formatCount(lag_ms)}</td>
              <td>{status(away.length > 0, `${away.join(', ')} ${word(away.length > 0)}`)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
