// The parts of the generated concert that never move. They are painted once.

export const WIDTH = 1280;
export const HEIGHT = 720;
export const FLOOR = 520;
export const LAMPS = [150, 340, 530, 750, 940, 1130];
export const LAMP_Y = 52;

export type Brush = CanvasRenderingContext2D;

export function brushOf(canvas: HTMLCanvasElement): Brush {
  const brush = canvas.getContext('2d');
  if (!brush) throw new Error('this browser has no 2D canvas');
  return brush;
}

export function paint(width: number, height: number, draw: (brush: Brush) => void) {
  const canvas = Object.assign(document.createElement('canvas'), { width, height });
  draw(brushOf(canvas));
  return canvas;
}

/** Spreads colours evenly along a gradient. */
export function blend(gradient: CanvasGradient, ...colors: string[]): CanvasGradient {
  colors.forEach((color, index) => gradient.addColorStop(index / (colors.length - 1), color));
  return gradient;
}

/** A number from 0 to 1 that looks random, but is the same in every frame. */
export const scatter = (seed: number) => Math.abs(Math.sin(seed * 127.1) * 43758.5453) % 1;

export function disc(brush: Brush, x: number, y: number, radius: number): void {
  brush.beginPath();
  brush.arc(x, y, radius, 0, 2 * Math.PI);
  brush.fill();
}

function sky(brush: Brush): void {
  brush.fillStyle = blend(
    brush.createLinearGradient(0, 0, 0, FLOOR),
    '#090620',
    '#1d0e47',
    '#4d1668',
  );
  brush.fillRect(0, 0, WIDTH, FLOOR);
  for (let star = 1; star < 140; star++) {
    brush.fillStyle = `rgb(255 255 255 / ${0.5 * scatter(star + 0.3)})`;
    disc(brush, WIDTH * scatter(star), 400 * scatter(star + 0.7), 0.5 + scatter(star + 0.1));
  }
  const halo = brush.createRadialGradient(640, 420, 100, 640, 420, 620);
  brush.fillStyle = blend(halo, '#ff3d8b80', '#a02bd930', '#a02bd900');
  brush.fillRect(0, 0, WIDTH, FLOOR);
}

function sun(brush: Brush): void {
  const slatted = paint(420, 340, (sprite) => {
    sprite.fillStyle = blend(
      sprite.createLinearGradient(0, 0, 0, 340),
      '#ffb65c',
      '#ff5f7e',
      '#d92bb5',
    );
    disc(sprite, 210, 210, 210);
    for (let slat = 0; slat < 7; slat++) sprite.clearRect(0, 150 + slat * 28, 420, 2 + slat * 1.6);
  });
  brush.drawImage(slatted, 430, FLOOR - 340);
  for (const [radius, color] of [
    [238, '#ff8fc7'],
    [272, '#7d6bff'],
  ] as const) {
    brush.save();
    Object.assign(brush, { strokeStyle: color, shadowColor: color, shadowBlur: 24, lineWidth: 3 });
    brush.beginPath();
    brush.arc(640, FLOOR - 130, radius, 0, 2 * Math.PI);
    brush.stroke();
    brush.restore();
  }
}

function floor(brush: Brush): void {
  const shine = brush.createRadialGradient(640, FLOOR, 20, 640, FLOOR, 720);
  brush.fillStyle = blend(shine, '#c23a94', '#4a1a78', '#150b33');
  brush.fillRect(0, FLOOR, WIDTH, HEIGHT - FLOOR);
  brush.fillStyle = blend(brush.createLinearGradient(0, FLOOR, 0, HEIGHT), '#07041200', '#070412');
  brush.fillRect(0, FLOOR, WIDTH, HEIGHT - FLOOR);
  brush.fillStyle = blend(
    brush.createLinearGradient(0, 0, WIDTH, 0),
    '#5ad1ff20',
    '#ffd9ec',
    '#5ad1ff20',
  );
  brush.fillRect(0, FLOOR, WIDTH, 2);
}

function truss(brush: Brush): void {
  Object.assign(brush, { strokeStyle: '#2c2154', lineWidth: 3 });
  brush.strokeRect(-5, 14, WIDTH + 10, 24);
  brush.beginPath();
  for (let x = 0; x <= WIDTH + 24; x += 24) brush.lineTo(x, x % 48 ? 14 : 38);
  brush.stroke();
  for (const x of LAMPS) {
    brush.fillStyle = blend(
      brush.createRadialGradient(x, LAMP_Y, 3, x, LAMP_Y, 30),
      '#fff',
      '#b9a3ff40',
      '#b9a3ff00',
    );
    disc(brush, x, LAMP_Y, 30);
  }
}

export function backdrop(brush: Brush): void {
  for (const layer of [sky, sun, floor, truss]) layer(brush);
}
