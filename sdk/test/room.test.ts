import { expect, test } from 'vitest';
import { connect, pass } from './support/fake.js';

const items = (...offsets: number[]) => offsets.map((offset) => ({ offset, danmu: { text: 'x' } }));

test('items come once, marked live or not, and an empty batch moves the position', async () => {
  const { server, room } = await connect();
  const seen: unknown[] = [];
  room.on('danmu', ({ id, live }) => seen.push([id, live]));
  server.push({ batch: { room: 'r', offset: 12, items: items(11, 12) } });
  server.push({ batch: { room: 'r', gap: true, items: items(12, 0) } });
  server.push({ batch: { room: 'r', offset: 40 } });
  await server.drop();
  expect(seen).toEqual([
    ['1:11', false],
    ['1:12', true],
    ['local:1', true],
  ]);
  expect(server.got('join')[1]?.join?.resume).toEqual({ epoch: 1, offset: 40 });
});

test('a break between a join and its first batch does not hide a gap', async () => {
  const { server } = await connect();
  server.answers.join = { joined: { position: { epoch: 2, offset: 0 } } };
  await server.drop();
  await server.drop();
  expect(server.got('join')[2]?.join?.resume).toEqual({ epoch: 1, offset: 10 });
});

test('after a reconnect taps do not fall, and the state starts from the default', async () => {
  const { server, room } = await connect();
  server.push({ batch: { room: 'r', totals: { taps: 9, viewers: 1 }, state: { notice: 'hi' } } });
  await server.drop();
  server.push({ batch: { room: 'r', totals: { taps: 7, viewers: 2 } } });
  expect([room.totals, room.state.notice]).toEqual([{ taps: 9, viewers: 2 }, '']);
});

test('an unavailable join is tried again when the server says', async () => {
  const { server } = await connect(
    {},
    { join: { error: { code: 'unavailable', retryAfterMs: 1_000 } } },
  );
  await pass(999);
  expect(server.got('join')).toHaveLength(1);
  await pass(300);
  expect(server.got('join')).toHaveLength(2);
});

test('a room is never joined twice on one socket', async () => {
  const { server, client, room } = await connect();
  expect(client.join('r')).toBe(room);
  room.leave();
  client.join('r').leave();
  client.join('r');
  await pass();
  expect(server.frames.slice(1).map((frame) => (frame.join ? 'join' : 'leave'))).toEqual([
    'join',
    'leave',
    'join',
  ]);
});

test('taps are batched and never resent', async () => {
  const { server, room } = await connect();
  room.tap();
  room.tap(4);
  await pass(200);
  await server.drop();
  expect(server.got('tap').map(({ tap }) => tap?.count)).toEqual([5]);
});

test('a join that gets no reply is undone before it is tried again', async () => {
  const { server } = await connect({}, { join: undefined });
  await pass(10_300);
  expect([server.got('leave').length, server.got('join').length]).toEqual([1, 2]);
});

test('a listener that throws costs the others nothing, and is reported', async () => {
  const { server, room } = await connect();
  const seen: string[] = [];
  const stop = room.on('danmu', () => {
    stop();
    throw new Error('a bug in the app');
  });
  room.on('danmu', ({ id }) => seen.push(id));
  server.push({ batch: { room: 'r', items: items(11, 12) } });
  expect(seen).toEqual(['1:11', '1:12']);
  await expect(pass(1)).rejects.toThrow('a bug in the app');
});
