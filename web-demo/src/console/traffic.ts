// Turns the nodes' running totals into rates over time.

import type { NodeReport } from './api.ts';

export const HISTORY_SECONDS = 120;
/** Totals are renewed once a second, out of step with polling: a single step could show 0 or 2×. */
const WINDOW_STEPS = 4;
const COUNTERS = ['danmu', 'taps', 'marks', 'deliveries', 'refusals', 'drops'] as const;

type Counts = Record<(typeof COUNTERS)[number], number>;

/** Rates are a second and over all nodes; `lag` is the worst node's. */
export type Sample = Counts & { time: number; viewers: number; lag: number };

export interface Traffic {
  time: number;
  nodes: NodeReport[];
  steps: { seconds: number; added: Counts }[];
  samples: Sample[];
}

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

const counts = (of: (counter: keyof Counts) => number) =>
  Object.fromEntries(COUNTERS.map((counter) => [counter, of(counter)])) as Counts;

/** `time` is in Unix seconds. */
export function advance(before: Traffic | undefined, nodes: NodeReport[], time: number): Traffic {
  if (!before || time <= before.time) return { time, nodes, steps: [], samples: [] };

  // Node by node, so that one that joins, leaves or restarts makes neither a spike nor a dip.
  const growth = (node: NodeReport, counter: keyof Counts) => {
    const earlier = before.nodes.find(({ name }) => name === node.name);
    return earlier ? Math.max(0, node[counter] - earlier[counter]) : 0;
  };
  const added = counts((counter) => sum(nodes.map((node) => growth(node, counter))));
  const steps = [...before.steps, { seconds: time - before.time, added }].slice(-WINDOW_STEPS);
  const seconds = sum(steps.map((step) => step.seconds));
  const sample = {
    ...counts((counter) => sum(steps.map((step) => step.added[counter])) / seconds),
    time,
    viewers: sum(nodes.map((node) => node.sockets)),
    lag: Math.max(0, ...nodes.map((node) => node.lag_ms)),
  };
  const kept = before.samples.filter((earlier) => earlier.time >= time - HISTORY_SECONDS);
  return { time, nodes, steps, samples: [...kept, sample] };
}
