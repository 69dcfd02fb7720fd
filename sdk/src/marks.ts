// The marks that the app holds, and reading them from the server.

import type { Connection } from './connection.js';
import { Emitter } from './emitter.js';
import { checkId, isPassing, OvationError } from './errors.js';
import { MarkState } from './mark.js';
import type { Requests } from './requests.js';
import { Timer } from './timing.js';
import type { Mark, MarkEvents, MarkKind } from './types.js';
import type * as wire from './wire/generated.js';

/** So many of the longest ids fit in one message. */
const TARGETS_PER_READ = 480;
/** Time for an unknown outcome to settle, or for a dependency to come back. */
const READ_AGAIN_MS = 5_000;

export class Marks {
  private readonly states = new Map<string, MarkState>();
  private readonly unread = new Set<MarkState>();
  private readonly timer = new Timer();

  constructor(
    private readonly connection: Connection,
    private readonly requests: Requests,
  ) {
    connection.on('switched', () => this.states.forEach((state) => state.switchUser()));
    connection.on('state', (now) => {
      this.timer.stop();
      // The user may have changed a mark on another device meanwhile.
      if (now === 'connected') this.loadIn(0, this.states.values());
    });
  }

  hold(kind: MarkKind, target: string): Mark {
    checkId('target', target);
    const state = this.states.get(`${kind} ${target}`) ?? this.create(kind, target);
    const events = new Emitter<MarkEvents>();
    state.holders.add(events);
    // After this turn, so that a screenful of marks is one request.
    if (state.holders.size === 1) this.loadIn(0, [state]);
    return {
      get value() {
        return state.value;
      },
      set: (on) => {
        if (!state.holders.has(events)) throw new OvationError('closed', 'the mark was disposed');
        state.set(on);
      },
      on: (event, listener) => events.on(event, listener),
      dispose: () => {
        if (state.holders.delete(events)) this.release(state);
      },
    };
  }

  async read(kind: MarkKind, targets: readonly string[]): Promise<wire.Marks> {
    const all: wire.Marks = { on: [], stale: false };
    for (let at = 0; at < targets.length; at += TARGETS_PER_READ) {
      const getMarks = { kind, targets: targets.slice(at, at + TARGETS_PER_READ) };
      const { marks } = await this.requests.read({ getMarks });
      all.on.push(...(marks?.on ?? []));
      all.stale ||= marks?.stale ?? true;
    }
    return all;
  }

  private create(kind: MarkKind, target: string): MarkState {
    const state: MarkState = new MarkState(kind, target, this.requests, (inDoubt) => {
      if (inDoubt) {
        state.settlesAt = Date.now() + READ_AGAIN_MS;
        this.loadIn(READ_AGAIN_MS, [state]);
      }
      this.release(state);
    });
    this.states.set(`${kind} ${target}`, state);
    return state;
  }

  private release(state: MarkState): void {
    if (!state.isUnused) return;
    this.states.delete(`${state.kind} ${state.target}`);
    this.unread.delete(state);
  }

  private loadIn(ms: number, states: Iterable<MarkState>): void {
    if (this.connection.state !== 'connected') return;
    const take = () => {
      const due = [...this.unread];
      this.unread.clear();
      for (const kind of new Set(due.map((state) => state.kind))) {
        const ofKind = due.filter((state) => state.kind === kind);
        void this.load(kind, ofKind);
      }
    };
    for (const state of states) if (!state.isUnused) this.unread.add(state);
    if (ms === 0 || !this.timer.pending) this.timer.start(ms, take);
  }

  private async load(kind: MarkKind, states: MarkState[]): Promise<void> {
    const writes = states.map((state) => state.writes);
    const targets = states.map((state) => state.target);
    const unsettled = states.filter((state) => Date.now() < state.settlesAt);
    try {
      const { on, stale } = await this.read(kind, targets);
      states.forEach((state, index) => {
        if (state.writes === writes[index]) state.loaded(on[index], stale);
      });
      if (stale || unsettled.length > 0) this.loadIn(READ_AGAIN_MS, stale ? states : unsettled);
    } catch (cause) {
      const error = cause as OvationError;
      if (isPassing(error)) this.loadIn(Math.max(READ_AGAIN_MS, error.retryAfterMs), states);
      else if (!this.connection.failure) states.forEach((state) => state.report(error));
    }
  }
}
