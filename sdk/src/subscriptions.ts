// Brings the rooms or posts that the socket has in line with those that the app wants.

import type { Connection } from './connection.js';
import { isPassing, refusal, type OvationError } from './errors.js';
import type { Request } from './link.js';
import { backoff, Timer } from './timing.js';
import type { Reply } from './wire/generated.js';

export interface Subscriber {
  /** The request that starts it on a socket. */
  request(): Request;
  started?(reply: Reply): void;
  /** It has been removed, and is not tried again. */
  refused(error: OvationError): void;
}

interface Slot<S> {
  wanted?: S | undefined;
  /** Whom the socket serves. A start that got no reply may have worked, and must be undone. */
  held?: S | 'unknown' | undefined;
  /** One request at a time for an id, so that a join never meets an earlier one on the server. */
  busy: boolean;
  failures: number;
  pause: Timer;
}

export class Subscriptions<S extends Subscriber> {
  private readonly slots = new Map<string, Slot<S>>();

  constructor(
    private readonly connection: Connection,
    private readonly stopRequest: (id: string) => Request,
  ) {
    connection.on('state', () => {
      for (const [id, slot] of [...this.slots]) {
        if (connection.state !== 'connected') {
          slot.held = undefined;
          slot.pause.stop();
        }
        this.advance(id, slot);
      }
    });
  }

  get(id: string): S | undefined {
    return this.slots.get(id)?.wanted;
  }

  all(): S[] {
    return [...this.slots.values()].flatMap(({ wanted }) => (wanted ? [wanted] : []));
  }

  /** Whether the socket serves this very subscriber, and not a predecessor. */
  serves(id: string, subscriber: S): boolean {
    return this.slots.get(id)?.held === subscriber;
  }

  set(id: string, wanted: S | undefined): void {
    const slot = this.slots.get(id) ?? { busy: false, failures: 0, pause: new Timer() };
    slot.wanted = wanted;
    this.slots.set(id, slot);
    this.advance(id, slot);
  }

  private advance(id: string, slot: Slot<S>): void {
    if (slot.busy || slot.pause.pending) return;
    const { wanted, held } = slot;
    const { link } = this.connection;
    if (!wanted && !held && this.slots.get(id) === slot) this.slots.delete(id);
    if (!link || wanted === held) return;
    const starting = held ? undefined : wanted;
    link.call(starting?.request() ?? this.stopRequest(id), (reply) => {
      slot.busy = false;
      if (reply || link.isOpen) this.answered(id, slot, starting, reply);
      this.advance(id, slot);
    });
    slot.busy = true;
  }

  private answered(id: string, slot: Slot<S>, starting: S | undefined, reply?: Reply): void {
    const error = reply?.error && refusal(reply.error);
    if (reply && !error) {
      slot.held = starting;
      slot.failures = 0;
      starting?.started?.(reply);
    } else if (starting && error && !isPassing(error)) {
      if (slot.wanted !== starting) return;
      slot.wanted = undefined;
      starting.refused(error);
    } else {
      if (!reply) slot.held = 'unknown';
      const wait = (error?.retryAfterMs ?? 0) + backoff(slot.failures++);
      slot.pause.start(wait, () => this.advance(id, slot));
    }
  }
}
