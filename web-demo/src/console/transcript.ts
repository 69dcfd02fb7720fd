// A room's recent danmu, as polling its items builds them up.

import { displayName } from '../common/format.ts';
import type { Items, Position } from './api.ts';

const LINES = 100;

export interface DanmuLine {
  kind: 'danmu';
  key: number;
  /** An offset of 0 reached one node only, and cannot be deleted. */
  position: Position;
  timeMs: number;
  user: string;
  name: string;
  text: string;
}

export type Line = DanmuLine | { kind: 'gap'; key: number };

export interface Transcript {
  lines: Line[];
  position: Position;
}

export const isAt = (line: Line, { epoch, offset }: Position) =>
  line.kind === 'danmu' && line.position.epoch === epoch && line.position.offset === offset;

let nextKey = 0;

export function extend(before: Transcript | undefined, page: Items): Transcript {
  let lines = [...(before?.lines ?? [])];
  if (page.gap) lines.push({ kind: 'gap', key: nextKey++ });
  for (const { offset, time_ms, danmu, deleted } of page.items) {
    if (deleted) lines = lines.filter((line) => !isAt(line, deleted));
    if (!danmu) continue;
    lines.push({
      kind: 'danmu',
      key: nextKey++,
      position: { epoch: page.position.epoch, offset },
      timeMs: time_ms,
      user: danmu.user,
      name: displayName(danmu.user, danmu.name),
      text: danmu.text,
    });
  }
  return { lines: lines.slice(-LINES), position: page.position };
}
