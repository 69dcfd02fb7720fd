// Danmu over the picture. The `danmaku` library finds lanes and moves them; this decides how many.

import Danmaku from 'danmaku';
import { cssColor } from '../../common/format.ts';
import type { Said } from '../chat-log.ts';

/** Pixels a second on a stage 1,000 wide, so that a danmu takes as long to cross on any screen. */
const SPEED = 135;
/** The scrolling danmu a second that one lane takes, at the usual length of a text. */
const LANE_RATE = 0.45;
/** Top and bottom danmu stay for a whole crossing, and would soon cover the picture. */
const FIXED_RATE = 0.3;
const LINE_HEIGHT = 1.45;

/** What version 2.0.10 keeps but does not declare. */
interface Backlog {
  comments: unknown[];
  _: { position: number };
}

export class Lanes {
  readonly #renderer: Danmaku;
  readonly #resizes: ResizeObserver;
  /** Weak, so that a danmu is forgotten with its element. */
  readonly #ids = new WeakMap<Element, string>();
  readonly #freeAt = { scroll: 0, top: 0, bottom: 0 };
  #scrollRate = 1;

  constructor(private readonly container: HTMLElement) {
    this.#renderer = new Danmaku({ container });
    this.#resizes = new ResizeObserver(() => this.#fit());
    this.#resizes.observe(container);
  }

  /**
   * When its lanes are full the library draws danmu on top of each other, so past what fits they
   * are left to the chat list. The visitor's own always fly.
   */
  show({ id, text, color, mode, own }: Said): void {
    // A hidden tab gets no frames, and would only pile them up.
    if (document.hidden || !(own || this.#admit(mode))) return;
    const element = document.createElement('span');
    element.className = own ? 'danmu own' : 'danmu';
    element.dataset.mode = mode;
    element.style.color = cssColor(color);
    element.textContent = text;
    this.#ids.set(element, id);
    this.#forgetShown();
    this.#renderer.emit({ mode: mode === 'scroll' ? 'rtl' : mode, render: () => element });
  }

  remove(id: string): void {
    for (const element of this.container.querySelectorAll('.danmu')) {
      if (this.#ids.get(element) === id) element.remove();
    }
  }

  destroy(): void {
    this.#resizes.disconnect();
    this.#renderer.destroy();
  }

  /** A leaky bucket for each mode, which lets a few through at once. */
  #admit(mode: Said['mode']): boolean {
    const [rate, burst] = mode === 'scroll' ? [this.#scrollRate, 4] : [FIXED_RATE, 1];
    const now = performance.now() / 1000;
    if (this.#freeAt[mode] - now > burst / rate) return false;
    this.#freeAt[mode] = Math.max(now, this.#freeAt[mode]) + 1 / rate;
    return true;
  }

  /** The library keeps every danmu, to seek back to. A live stream has no end, so that is a leak. */
  #forgetShown(): void {
    const backlog = this.#renderer as unknown as Backlog;
    backlog.comments.splice(0, backlog._.position);
    backlog._.position = 0;
  }

  #fit(): void {
    const { clientWidth: width, clientHeight: height, style } = this.container;
    const fontSize = Math.round(Math.min(30, 9.5 + width / 95));
    style.fontSize = `${fontSize}px`;
    style.lineHeight = `${LINE_HEIGHT}`;
    const speed = Math.max(60, (SPEED * width) / 1000);
    // Slower danmu clear the lane's entrance later, and smaller ones sooner.
    this.#scrollRate = (height / (fontSize * LINE_HEIGHT)) * LANE_RATE * (speed / (fontSize * 6));
    this.#renderer.speed = speed;
    this.#renderer.resize();
  }
}
