import { Store } from '../common/store.ts';

export const GIFTS = { rose: '🌹', star: '🌟', cake: '🎂', rocket: '🚀' };
export type GiftName = keyof typeof GIFTS;

export interface Gift {
  gift: GiftName;
  name: string;
}

/** An event's data is whatever a backend sent, so anything else is skipped. */
export function isGift(data: unknown): data is Gift {
  if (typeof data !== 'object' || data === null) return false;
  const { gift, name } = data as Record<string, unknown>;
  return typeof name === 'string' && typeof gift === 'string' && Object.hasOwn(GIFTS, gift);
}

const BANNERS = 2;
const BANNER_MS = 4000;

/** The gifts that are announced on the stage now. */
export class GiftBanners {
  readonly shown = new Store<(Gift & { key: number })[]>([]);
  #nextKey = 0;

  /** While the stage is full, only the visitor's own gift pushes another off. */
  add({ gift, name }: Gift, own: boolean): void {
    if (this.shown.value.length >= BANNERS && !own) return;
    const key = this.#nextKey++;
    this.shown.set([...this.shown.value, { gift, name, key }].slice(-BANNERS));
    setTimeout(
      () => this.shown.set(this.shown.value.filter((each) => each.key !== key)),
      BANNER_MS,
    );
  }
}
