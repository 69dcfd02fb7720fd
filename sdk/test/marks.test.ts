import { expect, test, vi } from 'vitest';
import { connect, pass } from './support/fake.js';

test('marks load in one request, which does not undo a later write', async () => {
  const { server, client } = await connect();
  const [a, b] = [client.mark('like', 'a'), client.mark('like', 'b')];
  await pass(1);
  expect(b.value).toBeUndefined();
  a.set(true);
  await server.reply('setMark');
  await server.reply('getMarks', { marks: { on: [false, true] } });
  expect([a.value, b.value, server.got('getMarks').length]).toEqual([true, true, 1]);
});

test('only the latest wish follows, and a refusal rolls back to the last acknowledged', async () => {
  const { server, client } = await connect();
  const like = client.mark('like', 'a');
  const codes: string[] = [];
  like.on('error', ({ code }) => codes.push(code));
  for (const on of [true, false, true, false]) like.set(on);
  await server.reply('setMark');
  expect(like.value).toBe(false);
  await server.reply('setMark', { error: { code: 'rate_limited' } });
  expect(server.got('setMark').map(({ setMark }) => setMark?.on)).toEqual([true, false]);
  expect([like.value, codes]).toEqual([true, ['rate_limited']]);
});

test('watchers share a subscription, and keep the larger version over a reconnect', async () => {
  const { server, client } = await connect();
  const [early, late]: [number[], number[]] = [[], []];
  const stop = client.watch('p', ({ likes }) => early.push(likes));
  await pass();
  server.push({ counts: { post: 'p', likes: 5, version: 5 } });
  client.watch('p', ({ likes }) => late.push(likes));
  await server.drop();
  server.push({ counts: { post: 'p', likes: 4, version: 4 } });
  stop();
  server.push({ counts: { post: 'p', likes: 3, version: 7 } });
  expect([early, late]).toEqual([[5], [5, 3]]);
  expect([server.got('watch').length, server.got('unwatch').length]).toEqual([2, 0]);
});

test('a mark whose outcome is unknown rolls back, and is read again', async () => {
  const { server, client } = await connect({}, { getMarks: { marks: { on: [false] } } });
  const like = client.mark('like', 'a');
  const seen: unknown[] = [];
  like.on('change', (on) => seen.push(on));
  like.on('error', ({ code }) => seen.push(code));
  await pass(1);
  server.answers.setMark = { error: { code: 'outcome_unknown' } };
  server.answers.getMarks = { marks: { on: [true] } };
  like.set(true);
  await pass(36_000);
  expect(seen).toEqual([false, true, false, 'outcome_unknown', true]);
  expect(new Set(server.got('setMark').map(({ requestId }) => requestId)).size).toBe(1);
});

test('counts follow a server whose versions have started over, unless it is stale', async () => {
  const { server, client } = await connect();
  const seen: unknown[] = [];
  client.watch('p', ({ likes, stale }) => seen.push(stale ? `${likes}?` : likes));
  await pass();
  server.push({ counts: { post: 'p', likes: 50, version: 900 } });
  await server.drop();
  server.push({ counts: { post: 'p', likes: 40, version: 0, stale: true } });
  await pass(10_000);
  for (const version of [1, 2]) {
    server.push({ counts: { post: 'p', likes: 40 + version, version } });
    await pass(3_000);
  }
  server.push({ counts: { post: 'p', likes: 43, version: 3 } });
  expect(seen).toEqual([50, '50?', 50, 42, 43]);

  server.push({ counts: { post: 'p', likes: 1, version: 1 } });
  client.close();
  expect(vi.getTimerCount()).toBe(0);
});

test('a long read waits out the limit, and goes on where it was', async () => {
  const { server, client } = await connect();
  const targets = Array.from({ length: 481 }, (_, index) => `p${index}`);
  const read = client.marked('like', targets);
  await server.reply('getMarks', { marks: { on: Array<boolean>(480).fill(false) } });
  await server.reply('getMarks', { error: { code: 'rate_limited', retryAfterMs: 500 } });
  await pass(499);
  expect(server.got('getMarks')).toHaveLength(2);
  await pass(300);
  await server.reply('getMarks', { marks: { on: [true] } });
  expect((await read).on.indexOf(true)).toBe(480);
});

test('a read that comes before an unknown outcome has settled is not the last', async () => {
  const { server, client } = await connect({}, { getMarks: { marks: { on: [false, false] } } });
  const like = client.mark('like', 'a');
  like.on('error', () => client.mark('like', 'b'));
  like.set(true);
  await pass(30_100);
  expect(like.value).toBe(false);
  server.answers.getMarks = { marks: { on: [true] } };
  await pass(6_000);
  expect(like.value).toBe(true);
});

test("one user's waiting wish is not sent as the next user", async () => {
  const { server, client } = await connect({}, { getMarks: { marks: { on: [false] } } });
  const like = client.mark('like', 'a');
  like.on('error', () => undefined);
  like.set(false);
  like.set(true);
  server.answers.hello = { welcome: { user: 'bob' } };
  await server.drop();
  expect([server.got('setMark').length, like.value]).toEqual([1, false]);
});
