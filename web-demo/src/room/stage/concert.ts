// A generated concert that stands in for the stream, so that the binary ships no video.

import {
  backdrop,
  blend,
  type Brush,
  brushOf,
  FLOOR,
  HEIGHT,
  LAMP_Y,
  LAMPS,
  paint,
  scatter,
  WIDTH,
} from './backdrop.ts';
import { audience, band } from './figures.ts';

const BEAT_MS = 520;
/** A little under a thirtieth of a second: it plays like a video, and leaves time for danmu. */
const FRAME_MS = 30;
/** While the browser misses frames, the picture gives way to the danmu at half its rate. */
const STRAINED_FRAME_MS = 62;
const STRAINED_GAP_MS = 18;
const BEAM_COLORS = ['#5ad1ff', '#ff5ca8', '#a98bff'];

function beams(brush: Brush, beat: number): void {
  LAMPS.forEach((x, index) => {
    const color = BEAM_COLORS[Math.min(index, LAMPS.length - 1 - index)] ?? '#ffffff';
    brush.save();
    brush.translate(x, LAMP_Y);
    brush.rotate((x - WIDTH / 2) / 1500 + 0.32 * Math.sin(beat * 0.4 + index * 1.9));
    brush.fillStyle = blend(
      brush.createLinearGradient(0, 0, 0, 560),
      `${color}70`,
      `${color}22`,
      `${color}00`,
    );
    brush.beginPath();
    brush.moveTo(-4, 0);
    brush.lineTo(4, 0);
    brush.lineTo(85, 560);
    brush.lineTo(-85, 560);
    brush.fill();
    brush.restore();
  });
}

function meters(brush: Brush, beat: number): void {
  for (let bar = 0; bar < 9; bar++) {
    const level = 3 + (12 - bar * 0.6) * Math.abs(Math.sin(beat * (0.8 + scatter(bar + 1)) + bar));
    for (let cell = 0; cell < level; cell++) {
      brush.fillStyle = `hsl(${195 + cell * 9} 95% 66% / 0.7)`;
      for (const x of [342 - bar * 20, 924 + bar * 20])
        brush.fillRect(x, FLOOR - 12 - cell * 12, 14, 8);
    }
  }
}

/** Plays until the returned function is called. With `still`, it paints a single frame. */
export function playConcert(canvas: HTMLCanvasElement, still: boolean): () => void {
  // No more pixels than the screen shows, which on a phone are far fewer.
  const scale = Math.min(1, (canvas.clientWidth * devicePixelRatio) / WIDTH) || 1;
  canvas.width = WIDTH * scale;
  canvas.height = HEIGHT * scale;
  const brush = brushOf(canvas);
  const scenery = paint(canvas.width, canvas.height, (layer) => {
    layer.scale(scale, scale);
    backdrop(layer);
  });

  let request = 0;
  let paintedAt = -Infinity;
  let calledAt = performance.now();
  let meanGap = 0;
  const frame = (now: number) => {
    if (!still) request = requestAnimationFrame(frame);
    meanGap += (Math.min(100, Math.max(0, now - calledAt)) - meanGap) / 60;
    calledAt = now;
    if (now - paintedAt < (meanGap > STRAINED_GAP_MS ? STRAINED_FRAME_MS : FRAME_MS)) return;
    paintedAt = now;
    brush.resetTransform();
    brush.drawImage(scenery, 0, 0);
    brush.scale(scale, scale);
    for (const layer of [meters, beams, band, audience]) layer(brush, now / BEAT_MS);
  };
  frame(0);
  return () => cancelAnimationFrame(request);
}
