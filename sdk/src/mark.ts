// One mark of this user: what the server has, and what the user wishes.

import type { Emitter } from './emitter.js';
import type { OvationError } from './errors.js';
import type { Requests } from './requests.js';
import type { MarkEvents, MarkKind } from './types.js';

export class MarkState {
  /** One for each `Mark` that the app holds. */
  readonly holders = new Set<Emitter<MarkEvents>>();
  /** Counts acknowledgements, so that a read that one overtook can be told from a fresh one. */
  writes = 0;
  /** Until then a write of unknown outcome may still land, so an earlier read is not final. */
  settlesAt = 0;

  private confirmed: boolean | undefined;
  private wish: boolean | undefined;
  /** The wish is that of a user who is no longer signed in. */
  private isOrphaned = false;

  constructor(
    readonly kind: MarkKind,
    readonly target: string,
    private readonly requests: Requests,
    private readonly onSettled: (inDoubt: boolean) => void,
  ) {}

  get value(): boolean | undefined {
    return this.wish ?? this.confirmed;
  }

  get isUnused(): boolean {
    return this.holders.size === 0 && this.wish === undefined;
  }

  set(on: boolean): void {
    const isSending = this.wish !== undefined;
    const before = this.value;
    this.wish = on;
    this.isOrphaned = false;
    if (!isSending) void this.send();
    this.announce(before);
  }

  /** A stale read may lack a recent change, so it only fills a blank. */
  loaded(on: boolean | undefined, stale = false): void {
    const before = this.value;
    if (!stale || this.confirmed === undefined) this.confirmed = on;
    this.announce(before);
  }

  /** Nothing that the last user had or wished carries over to the next. */
  switchUser(): void {
    this.isOrphaned = true;
    this.loaded(undefined);
  }

  report(error: OvationError): void {
    for (const holder of [...this.holders]) holder.emit('error', error);
  }

  /** One request at a time keeps the order, and wishes that pass meanwhile are never sent. */
  private async send(): Promise<void> {
    const { kind, target } = this;
    let inDoubt = false;
    let sent: boolean | undefined;
    let failure: OvationError | undefined;
    do {
      sent = failure = undefined;
      try {
        await this.requests.write(() => ({ setMark: { kind, target, on: (sent = this.wish) } }));
        this.confirmed = sent;
        this.writes++;
      } catch (error) {
        failure = error as OvationError;
        inDoubt ||= failure.code === 'outcome_unknown';
      }
    } while (this.isOutdated(sent));

    const before = this.value;
    this.wish = undefined;
    this.onSettled(inDoubt);
    this.announce(before);
    if (failure) this.report(failure);
  }

  private isOutdated(sent: boolean | undefined): boolean {
    return !this.isOrphaned && sent !== undefined && sent !== this.wish;
  }

  private announce(before: boolean | undefined): void {
    if (this.value === before) return;
    for (const holder of [...this.holders]) holder.emit('change', this.value);
  }
}
