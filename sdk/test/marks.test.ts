import { expect, test } from 'vitest';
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
