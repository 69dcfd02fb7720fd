// What the room page says when something is refused, lost or away.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { WebSocketRoute } from 'playwright-core';
import { enterRoom, sendDanmu } from './support/browser.ts';
import { hasCount, openPage, runGateway, shows } from './support/suite.ts';

test('a refused danmu says why and when to retry, and is given back', async (t) => {
  const gateway = await runGateway(t);
  await gateway.call('PUT', '/v1/words/blocked', { words: ['turnip'] });
  const page = await openPage(t);
  await enterRoom(page, `${gateway.url}/demo`);

  await sendDanmu(page, 'a turnip');
  await shows(page.getByRole('alert'), 'That text is not allowed here.');
  assert.equal(await page.locator('.draft input').inputValue(), 'a turnip');

  await gateway.moderate('demo', { action: 'slow_mode', seconds: 600 });
  await shows(page, 'one danmu every 600 s');
  await sendDanmu(page, 'one');
  await shows(page.getByRole('log'), 'one');
  await sendDanmu(page, 'two');
  await shows(page.getByRole('alert'), /Slow mode is on\. Try again in \d+ s/);

  await gateway.moderate('demo', { action: 'close' });
  await shows(page, 'This room is closed');
  assert.ok(await page.locator('.tap').isDisabled());
});

test('a restart shows as reconnecting, and then as a gap', async (t) => {
  const gateway = await runGateway(t);
  const page = await openPage(t);
  await enterRoom(page, `${gateway.url}/demo`);
  await gateway.say('demo', 'before');
  await shows(page.getByRole('log'), 'before');

  await gateway.kill();
  await shows(page.locator('.connection'), 'Reconnecting');
  await gateway.start();
  await shows(page.locator('.connection'), /^Connected$/);
  await gateway.say('demo', 'after');
  await shows(page.getByRole('log'), 'after');
  assert.deepEqual(await page.getByRole('log').getByRole('listitem').allTextContents(), [
    'someone before',
    'Some messages were missed here',
    'someone after',
  ]);
});

test('congestion is shown while it lasts', async (t) => {
  const gateway = await runGateway(t);
  const page = await openPage(t);
  // An embedded node has no bus to lose, so the frames are slipped in among its own.
  let socket: WebSocketRoute | undefined;
  await page.routeWebSocket(/\/v1\/ws/, (route) => {
    route.connectToServer();
    socket = route;
  });
  await enterRoom(page, `${gateway.url}/demo`);
  // ServerFrame { batch: { room: "demo", state: { congested } } }
  const frame = (congested: 0 | 1) =>
    Buffer.from([0x12, 10, 0x0a, 4, ...Buffer.from('demo'), 0x2a, 2, 0x20, congested]);

  socket?.send(frame(1));
  await shows(page, 'The room is congested');
  socket?.send(frame(0));
  await hasCount(page.getByText('The room is congested'), 0);
});

for (const [guests, fragment, told] of [
  ['off', '', 'This server admits no guests'],
  ['watch', '', 'Guests may only watch here'],
  ['write', '#token=nonsense', 'Your token is not valid'],
] as const) {
  test(`with guests=${guests}${fragment} the page says: ${told}`, async (t) => {
    const gateway = await runGateway(t, 'serve', '--guests', guests);
    const page = await openPage(t);
    await page.goto(`${gateway.url}/demo${fragment}`);
    await shows(page, told);
    for (const control of ['.draft input', '.tap', '.like']) {
      assert.ok(await page.locator(control).isDisabled(), control);
    }
  });
}

test('a room id that is too long is explained', async (t) => {
  const gateway = await runGateway(t);
  const page = await openPage(t);
  await page.goto(`${gateway.url}/demo?room=${'x'.repeat(200)}`);
  await shows(page, 'You cannot join this room');
  await shows(page.getByRole('alert'), '128');
});
