// The silhouettes of the generated concert. `beat` counts beats since it began.

import { type Brush, disc, FLOOR, HEIGHT, scatter, WIDTH } from './backdrop.ts';

const INK = '#0b0620';
const GLOW_STICKS = ['#ff6fa5', '#66d9ff', '#ffd866', '#b794ff'];

type Point = [x: number, y: number];

function limb(brush: Brush, width: number, ...points: Point[]): void {
  brush.lineWidth = width;
  brush.beginPath();
  for (const [x, y] of points) brush.lineTo(x, y);
  brush.stroke();
}

/** Draws a body with its feet at `x`, and then `arms` around the point between its shoulders. */
function musician(brush: Brush, x: number, size: number, beat: number, arms: () => void): void {
  const sway = 5 * Math.sin((beat * Math.PI) / 2);
  const dip = 3 * Math.abs(Math.sin(beat * Math.PI));
  brush.save();
  brush.translate(x, FLOOR + 14);
  brush.scale(size, size);
  limb(brush, 13, [-20, 0], [-13 + sway / 2, -45], [-6 + sway, -90 + dip]);
  limb(brush, 13, [22, 0], [16 + sway / 2, -45], [6 + sway, -90 + dip]);
  brush.translate(sway, -142 + dip);
  brush.rotate(-sway / 90);
  brush.fill(TORSO);
  disc(brush, 0, -23, 12.5);
  arms();
  brush.restore();
}

const TORSO = new Path2D('M-4-14h8v7l14 4q5 3 2 12l-7 26 4 27h-34l4-27-7-26q-3-9 2-12l14-4z');
const DRESS = new Path2D('M-13 34h26l17 54q-30 9-60 0zM-13-26q-3 18-12 28l22-4 16-2q3-14 0-22z');

function guitar(brush: Brush, beat: number): void {
  disc(brush, -14, 54, 18);
  disc(brush, 4, 45, 13);
  limb(brush, 5, [0, 47], [66, 12]);
  limb(brush, 9, [64, 13], [75, 7]);
  limb(brush, 8, [17, 3], [30, 36], [48, 22]);
  limb(brush, 8, [-17, 3], [-34, 28], [-14, 44 + 7 * Math.sin(beat * 4 * Math.PI)]);
}

export function band(brush: Brush, beat: number): void {
  Object.assign(brush, { fillStyle: INK, strokeStyle: INK, lineCap: 'round', lineJoin: 'round' });
  const wave = Math.sin((beat * Math.PI) / 2);
  musician(brush, 640, 1.3, beat, () => {
    brush.fill(DRESS);
    limb(brush, 7.5, [16, 2], [36, -20], [44 + 9 * wave, -52]);
    limb(brush, 7.5, [-16, 2], [-36, 20], [-28, -10]);
    limb(brush, 5, [-33, -7], [-17, -18]);
  });
  musician(brush, 474, 1.1, beat + 1, () => guitar(brush, beat));
  musician(brush, 800, 1.1, beat + 2.5, () => guitar(brush, beat / 2));
  for (const x of [70, 1110]) {
    brush.fillRect(x, FLOOR - 110, 100, 124);
    brush.fillRect(x + 12, FLOOR - 176, 76, 63);
  }
}

function fan(brush: Brush, seed: number, x: number, y: number, size: number, beat: number): void {
  const phase = (beat + scatter(seed) * 0.7) * Math.PI;
  const top = y + 22 * scatter(seed + 0.2) - 5 * Math.abs(Math.sin(phase));
  disc(brush, x, top, size);
  limb(brush, size * 3, [x, top + size * 2.4], [x, HEIGHT + 20]);
  if (scatter(seed + 0.4) < 0.45) return;

  const swing = Math.sin(phase / 2);
  const hand: Point = [x + size * (1.5 + swing), top - size * 2];
  limb(brush, size * 0.55, [x + size, top + size * 2], [x + size * 1.8, top], hand);
  const tip: Point = [hand[0] + swing * size, hand[1] - size * 1.7];
  brush.save();
  brush.strokeStyle = GLOW_STICKS[seed % GLOW_STICKS.length] ?? INK;
  limb(brush, size * 0.26, hand, tip);
  brush.globalAlpha = 0.2;
  limb(brush, size * 0.85, hand, tip);
  brush.restore();
}

export function audience(brush: Brush, beat: number): void {
  const rows = [
    { y: 590, size: 11, color: '#1a0d38' },
    { y: 645, size: 18, color: '#06030f' },
  ];
  for (const { y, size, color } of rows) {
    brush.fillStyle = brush.strokeStyle = color;
    for (let x = 0, seed = size; x < WIDTH + size; x += size * 3.3, seed++) {
      fan(brush, seed, x + size * scatter(seed + 0.6), y, size, beat);
    }
  }
}
