import type * as wire from './wire/generated.js';
import { decodeUtf8, encodeUtf8 } from './wire/utf8.js';

/** The server's codes, and `closed` for a client that has stopped or a room that was left. */
export type ErrorCode = wire.ErrorCode | 'closed';

/** Every code but `outcome_unknown` means that the request had no effect. */
export class OvationError extends Error {
  override readonly name = 'OvationError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** When the same request may succeed, or 0 if waiting will not help. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

export function refusal({ code, message, retryAfterMs }: wire.Error): OvationError {
  return new OvationError(code, message, retryAfterMs);
}

/** Whether the same request is worth making again without asking the user. */
export function isPassing({ code, retryAfterMs }: OvationError): boolean {
  return code === 'unavailable' || (code === 'rate_limited' && retryAfterMs > 0);
}

export function describe(cause: unknown): string {
  return cause instanceof Error ? cause.message : String(cause);
}

const ID_BYTES = 128;

/** Ids are checked here because one bad id would spoil a batch that it shares with others. */
export function checkId(field: string, id: unknown): void {
  const bytes = typeof id === 'string' ? encodeUtf8(id) : [];
  if (bytes.length === 0 || bytes.length > ID_BYTES || decodeUtf8(bytes) !== id) {
    throw new OvationError('invalid', `${field} must be a string of 1 to ${ID_BYTES} UTF-8 bytes`);
  }
}
