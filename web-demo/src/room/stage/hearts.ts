// Hearts that float up for everyone's taps.

const COLORS = ['#ff5c8a', '#ff8fb1', '#ffc857', '#b794ff', '#66d9ff', '#ff7a59'];
const FLIGHT_MS = 2400;
/** The crowd's hearts start no closer than this: 20,000 taps a second cost no more than ten. */
const SPACING_MS = 100;
/** How long a heart may wait for its turn, so that they stop soon after the taps do. */
const QUEUE_MS = 400;
const MOST = 32;

const between = (least: number, most: number) => least + Math.random() * (most - least);

export class Hearts {
  #freeAt = 0;

  constructor(private readonly sky: HTMLElement) {}

  addOwn(): void {
    if (this.sky.childElementCount >= MOST) this.sky.firstElementChild?.remove();
    this.#float(1.35, 0);
  }

  addOthers(taps: number): void {
    if (document.hidden) return;
    const now = performance.now();
    for (let left = taps; left > 0 && this.sky.childElementCount < MOST; left--) {
      const delay = Math.max(0, this.#freeAt - now);
      if (delay > QUEUE_MS) return;
      this.#freeAt = now + delay + SPACING_MS;
      this.#float(between(0.65, 1.15), delay);
    }
  }

  #float(size: number, delay: number): void {
    const heart = this.sky.appendChild(document.createElement('i'));
    heart.className = 'heart';
    heart.style.color = COLORS[Math.floor(between(0, COLORS.length))] ?? '';
    const at = (height: number, drift: number, scale: number) => ({
      transform:
        `translate(${between(-drift * 2, drift)}%, ${-height * 1200}%) ` +
        `rotate(${between(-20, 20)}deg) scale(${scale})`,
    });
    const flight = heart.animate(
      [
        { ...at(0, 0, 0.2), opacity: 1 },
        { ...at(0.2, 70, size), opacity: 1, offset: 0.2 },
        { ...at(0.65, 100, size), opacity: 0.95, offset: 0.65 },
        { ...at(1, 110, size), opacity: 0 },
      ],
      { duration: FLIGHT_MS * between(0.8, 1.2), delay },
    );
    flight.onfinish = flight.oncancel = () => heart.remove();
  }
}
