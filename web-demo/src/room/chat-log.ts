import type { Mode } from '@ovation/client';
import { Store } from '../common/store.ts';
import type { Gift } from './gifts.ts';

export interface Said {
  kind: 'danmu';
  /** How a deletion names it. */
  id: string;
  user: string;
  name: string;
  text: string;
  color: number;
  mode: Mode;
  own: boolean;
}

export type Entry = Said | ({ kind: 'gift' } & Gift) | { kind: 'gap' };
export type Line = Entry & { key: number };

const LINES = 80;
/** Nobody reads faster, and a storm then costs a few layouts a second instead of one a danmu. */
const REDRAW_MS = 200;
/** A redraw that brings many lines stays for longer, since it costs more and takes longer to read. */
const MS_PER_LINE = 8;

/** The last lines of the chat, in bounded memory. */
export class ChatLog {
  readonly shown = new Store<Line[]>([]);
  /** While the visitor reads further up, the list stands still. */
  readonly held = new Store(false);
  #latest: Line[] = [];
  #nextKey = 0;
  #drawnKey = 0;
  #cooling = false;

  constructor() {
    this.held.subscribe(() => this.#redraw());
  }

  add(entry: Entry): void {
    if (this.#latest.push({ ...entry, key: this.#nextKey++ }) > LINES) this.#latest.shift();
    this.#redraw();
  }

  remove(id: string): void {
    const stays = (line: Line) => line.kind !== 'danmu' || line.id !== id;
    this.#latest = this.#latest.filter(stays);
    this.shown.set(this.shown.value.filter(stays));
  }

  #redraw(): void {
    if (this.#cooling || this.held.value) return;
    if (this.#latest.at(-1) === this.shown.value.at(-1)) return;
    this.shown.set([...this.#latest]);
    const restMs = REDRAW_MS + MS_PER_LINE * Math.min(LINES, this.#nextKey - this.#drawnKey);
    this.#drawnKey = this.#nextKey;
    this.#cooling = true;
    setTimeout(() => {
      this.#cooling = false;
      this.#redraw();
    }, restMs);
  }
}
