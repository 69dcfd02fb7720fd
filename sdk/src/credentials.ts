import { describe, OvationError } from './errors.js';
import { randomKey } from './platform.js';
import { Timer } from './timing.js';
import type { Hello } from './wire/generated.js';

export type Token = string | (() => Promise<string>);

/** A call that never ends would otherwise keep the client offline for good. */
const FETCH_WITHIN_MS = 30_000;

/** What the client says hello with. */
export class Credentials {
  /** Outlives a socket, so that a node's death does not send its crowd to the app's backend. */
  private current: Promise<string> | undefined;
  private readonly fetching = new Timer();

  constructor(
    private readonly token: Token = '',
    // Without a key the guest would be a new user on every socket, and a retry would count twice.
    private readonly guestKey = randomKey(),
  ) {}

  get canRefresh(): boolean {
    return typeof this.token === 'function';
  }

  async hello(): Promise<Hello> {
    const source = this.token;
    const token = typeof source === 'string' ? source : await (this.current ??= this.fetch(source));
    return { token, guestKey: token ? '' : this.guestKey };
  }

  /** Makes the next hello fetch a token, unless one is already on its way. */
  expire(): void {
    if (!this.fetching.pending) this.current = undefined;
  }

  close(): void {
    this.fetching.stop();
  }

  private async fetch(source: () => Promise<string>): Promise<string> {
    try {
      return await new Promise((resolve, reject) => {
        this.fetching.start(FETCH_WITHIN_MS, () => reject(new Error('it took too long')));
        Promise.resolve(source()).then(resolve, reject);
      });
    } catch (error) {
      this.current = undefined;
      throw new OvationError('unavailable', `the token function failed: ${describe(error)}`);
    } finally {
      this.fetching.stop();
    }
  }
}
