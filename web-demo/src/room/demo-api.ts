// The routes that only `ovation demo` has. They stand in for an app's backend.

import type { Gift } from './gifts.ts';

async function call(method: string, path: string, body: object): Promise<void> {
  const response = await fetch(path, {
    method,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
}

/** The simulated crowd's level, or undefined on a node that has none. */
export async function readCrowd(): Promise<number | undefined> {
  const response = await fetch('/demo/crowd');
  return response.ok ? ((await response.json()) as { level: number }).level : undefined;
}

export const setCrowd = (level: number) => call('PUT', '/demo/crowd', { level });

export const sendGift = (gift: Gift) => call('POST', '/demo/gift', gift);
