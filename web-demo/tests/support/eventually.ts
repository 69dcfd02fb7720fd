import { setTimeout as sleep } from 'node:timers/promises';

/** Generous, since it is only ever used up by a test that fails. */
export const PATIENCE_MS = 30_000;

/** Repeats `check` until it no longer throws. */
export async function eventually<T>(check: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}
