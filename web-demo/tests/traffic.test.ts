import assert from 'node:assert/strict';
import { test } from 'node:test';
import { advance, HISTORY_SECONDS, type Traffic } from '../src/console/traffic.ts';

const IDLE = {
  sockets: 1,
  taps: 0,
  marks: 0,
  deliveries: 0,
  refusals: 0,
  drops: 0,
  lag_ms: 0,
  away: [],
};

/** The danmu rates after polls a second apart, each of which gives the nodes' totals by name. */
function rates(polls: Record<string, number>[]): number[] {
  let traffic: Traffic | undefined;
  polls.forEach((totals, second) => {
    const nodes = Object.entries(totals).map(([name, danmu]) => ({ ...IDLE, name, danmu }));
    traffic = advance(traffic, nodes, second);
  });
  return traffic?.samples.map(({ danmu }) => danmu) ?? [];
}

test('a node that joins or leaves makes no spike and no dip', () => {
  assert.deepEqual(rates([{ a: 0 }, { a: 10, b: 9000 }, { a: 20 }]), [10, 10]);
});

test('a restart never makes a rate negative', () => {
  assert.deepEqual(rates([{ a: 9000 }, { a: 0 }, { a: 10 }]), [0, 5]);
});

test('a poll that misses a renewal is evened out', () => {
  assert.equal(rates([{ a: 0 }, { a: 10 }, { a: 20 }, { a: 20 }, { a: 40 }]).at(-1), 10);
});

test('the history is bounded', () => {
  assert.equal(rates(Array.from({ length: 500 }, () => ({ a: 0 }))).length, HISTORY_SECONDS + 1);
});
