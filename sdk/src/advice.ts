import type { ErrorCode } from './errors.js';
import { CloseCode } from './wire/generated.js';

export type Advice =
  | { action: 'reconnect'; afterMs: number }
  | { action: 'refresh' }
  | { action: 'stop'; code: ErrorCode };

const OUR_FAULT: number[] = [
  CloseCode.protocol_error,
  CloseCode.wrong_type,
  CloseCode.malformed,
  CloseCode.too_large,
];

/** What to do after a close. The range decides, so that codes added later are understood. */
export function advise(code: number): Advice {
  if (OUR_FAULT.includes(code)) return { action: 'stop', code: 'invalid' };
  if (code === CloseCode.unauthenticated) return { action: 'stop', code: 'unauthenticated' };
  if (code === CloseCode.banned) return { action: 'stop', code: 'banned' };
  if (code >= 4400 && code < 4500) return { action: 'stop', code: 'forbidden' };
  if (code >= 4200 && code < 4300) return { action: 'refresh' };
  if (code === CloseCode.flooding) return { action: 'reconnect', afterMs: 1_000 };
  if (code === CloseCode.too_many_sockets) return { action: 'reconnect', afterMs: 10_000 };
  return { action: 'reconnect', afterMs: 0 };
}
