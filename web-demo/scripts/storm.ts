// Measures the room page while the simulated crowd is at its highest: `npm run storm -- SECONDS`.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import { enterRoom, launch, newPage } from '../tests/support/browser.ts';
import { Gateway } from '../tests/support/gateway.ts';

const ROUND_SECONDS = 15;
const rounds = Math.ceil(Math.min(600, Number(process.argv[2] ?? 90)) / ROUND_SECONDS);

/** The times between the frames of one round, shortest first. */
function frameTimes(page: Page): Promise<number[]> {
  return page.evaluate(async (ms) => {
    const times: number[] = [];
    const start = await new Promise<number>(requestAnimationFrame);
    for (let last = start; last - start < ms;) {
      const now = await new Promise<number>(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    return times.sort((one, other) => one - other);
  }, ROUND_SECONDS * 1000);
}

const browser = await launch();
const gateway = await Gateway.run('demo');
try {
  const page = await newPage(browser, { viewport: { width: 1280, height: 720 } });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const metric = async (wanted: string) => {
    const { metrics } = await devtools.send('Performance.getMetrics');
    return metrics.find(({ name }) => name === wanted)?.value ?? NaN;
  };
  await enterRoom(page, gateway.url);

  const rows = [];
  // The first round has the crowd of a fresh demo, to compare with.
  for (const level of [30, ...Array<number>(rounds).fill(100)]) {
    await gateway.call('PUT', '/demo/crowd', { level });
    await sleep(1000);
    const busyBefore = await metric('TaskDuration');
    const times = await frameTimes(page);
    const busy = (await metric('TaskDuration')) - busyBefore;
    await devtools.send('HeapProfiler.collectGarbage');
    const percentile = (share: number) => times[Math.floor(times.length * share)]?.toFixed(1);
    rows.push({
      level,
      received: await page.locator('.crowd p span').last().textContent(),
      fps: Math.round(times.length / ROUND_SECONDS),
      'p50 ms': percentile(0.5),
      'p99 ms': percentile(0.99),
      'main thread %': Math.round((100 * busy) / ROUND_SECONDS),
      'heap MB': ((await metric('JSHeapUsedSize')) / 1e6).toFixed(2),
      nodes: await metric('Nodes'),
    });
  }
  console.table(rows);
} finally {
  await gateway.stop();
  await browser.close();
}
