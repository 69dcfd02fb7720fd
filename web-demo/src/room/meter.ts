import { Store } from '../common/store.ts';

const WINDOW_MS = 2000;

/** How much this page receives a second. */
export class Meter {
  readonly rates = new Store({ danmu: 0, taps: 0 });
  #counted = { danmu: 0, taps: 0 };
  #since = performance.now();

  constructor() {
    setInterval(() => this.#publish(), WINDOW_MS);
  }

  count(what: 'danmu' | 'taps', added: number): void {
    this.#counted[what] += added;
  }

  #publish(): void {
    const now = performance.now();
    const seconds = (now - this.#since) / 1000;
    this.rates.set({ danmu: this.#counted.danmu / seconds, taps: this.#counted.taps / seconds });
    this.#counted = { danmu: 0, taps: 0 };
    this.#since = now;
  }
}
