import { expect, test, vi } from 'vitest';
import { connect, outcome, pass } from './support/fake.js';

test.each([
  [1006, 'connected'],
  [4199, 'connected'],
  [4299, 'disconnected'],
  [4499, 'disconnected'],
  [1009, 'disconnected'],
])('close code %i leaves a client with a fixed token %s', async (code, state) => {
  const { server, client } = await connect({ token: 'fixed' });
  await server.drop(code);
  expect(client.state).toBe(state);
});

test('a probe does not cut short a wait that the server asked for', async () => {
  const { server, client } = await connect();
  await server.drop(4104);
  client.probe();
  await pass(8_000);
  expect(client.state).toBe('connecting');
  await pass(2_000);
  expect(client.state).toBe('connected');
});

test('a guest says hello with the same key on every socket', async () => {
  const { server } = await connect();
  await server.drop();
  const [first, second] = server.got('hello').map(({ hello }) => hello?.guestKey);
  expect(first).toHaveLength(32);
  expect(second).toBe(first);
});

test('a reconnect reuses the token, and an expiry shares a refresh that is under way', async () => {
  const slow = () => new Promise<string>((resolve) => setTimeout(resolve, 5_000, 'new'));
  const token = vi.fn(slow).mockResolvedValueOnce('old');
  const { server } = await connect({ token }, { hello: { welcome: { expiresInMs: 10_000 } } });
  await server.drop();
  await pass(8_000);
  await server.drop(4200);
  await pass(4_000);
  expect(server.got('hello').map(({ hello }) => hello?.token)).toEqual(['old', 'old', 'new']);
  expect(token).toHaveBeenCalledTimes(2);
});

test('a failing token function is reported and tried again', async () => {
  const token = vi.fn(() => Promise.resolve('t')).mockRejectedValueOnce(new Error('offline'));
  const { client, errors } = await connect({ token });
  await pass(300);
  expect([errors[0]?.code, client.state]).toEqual(['unavailable', 'connected']);
});

test('a dead socket is replaced after a wake, or after a silence', async () => {
  const wake = vi.fn<(probe: () => void) => () => void>(() => vi.fn());
  const { server } = await connect({ wake }, { ping: undefined });
  wake.mock.calls[0]?.[0]();
  await pass(5_300);
  expect(server.got('hello')).toHaveLength(2);
  await pass(36_000);
  expect(server.got('hello')).toHaveLength(3);
});

test('closing ends every request truthfully and leaves no timer', async () => {
  const { client, room } = await connect();
  const calls = [room.send('sent'), client.join('other').send('unsent')].map(outcome);
  client.close();
  expect(await Promise.all(calls)).toEqual(['outcome_unknown', 'closed']);
  expect(vi.getTimerCount()).toBe(0);
});

test('a retry keeps its request id, and a later refusal does not hide the doubt', async () => {
  const { server, room } = await connect();
  const sent = outcome(room.send('hi'));
  await server.drop();
  await server.reply('danmu', { error: { code: 'muted' } });
  const [first, second] = server.got('danmu');
  expect(second?.requestId).toBe(first?.requestId);
  expect(await sent).toBe('outcome_unknown');
});

test('a refusal is passed on with its time to retry', async () => {
  const error = { code: 'rate_limited', message: 'slow down', retryAfterMs: 400 } as const;
  const { room } = await connect({}, { danmu: { error } });
  await expect(room.send('hi')).rejects.toMatchObject(error);
});

test('nothing is resent after a sleep that outlasts the retry window', async () => {
  const { server, room } = await connect();
  const sent = outcome(room.send('hi'));
  vi.setSystemTime(Date.now() + 61_000);
  await server.drop();
  expect([await sent, server.got('danmu').length]).toEqual(['outcome_unknown', 1]);
});

test('what cannot be a frame is refused without being sent', async () => {
  const { server, room } = await connect();
  expect(await outcome(room.send('x'.repeat(70_000)))).toBe('invalid');
  expect(await outcome(room.send('x', { color: -1 }))).toBe('invalid');
  expect(server.got('danmu')).toEqual([]);
});

test('a request is not resent as another user', async () => {
  const { server, room } = await connect();
  const sent = outcome(room.send('hi'));
  server.answers.hello = { welcome: { user: 'bob' } };
  await server.drop();
  expect([await sent, server.got('danmu').length]).toEqual(['outcome_unknown', 1]);
});

test('a browser that comes online probes the socket', async () => {
  const window = new EventTarget();
  vi.stubGlobal('window', window);
  const { server } = await connect();
  vi.unstubAllGlobals();
  window.dispatchEvent(new Event('online'));
  expect(server.got('ping')).toHaveLength(1);
});
