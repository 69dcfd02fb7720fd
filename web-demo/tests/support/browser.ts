import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { PATIENCE_MS } from './eventually.ts';
import { API_KEY } from './gateway.ts';

export function launch(): Promise<Browser> {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const executablePath = folders.map((folder) => join(folder, 'chromium')).find(existsSync);
  assert.ok(executablePath, 'there is no `chromium` on PATH');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** A tab with storage of its own, and so a visitor of its own. */
export async function newPage(browser: Browser, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({
    locale: 'en',
    viewport: { width: 1000, height: 640 },
    ...options,
  });
  page.setDefaultTimeout(PATIENCE_MS);
  // tsx names the functions in a callback through this helper, which the page lacks.
  await page.addInitScript('globalThis.__name = (named) => named');
  return page;
}

export async function enterRoom(page: Page, url: string): Promise<void> {
  await page.goto(url);
  // The viewer count comes with the room's first batch, so from then on danmu are live.
  await page.locator('.viewers .wheel').first().waitFor({ state: 'attached' });
}

export async function sendDanmu(page: Page, text: string): Promise<void> {
  await page.locator('.draft input').fill(text);
  await page.keyboard.press('Enter');
}

export async function signIn(page: Page, key = API_KEY): Promise<void> {
  await page.locator('input[type=password]').fill(key);
  await page.keyboard.press('Enter');
}
