// A scripted server under fake timers. It answers hellos and joins; a test does the rest.

import { onTestFinished, vi } from 'vitest';
import { Ovation, type Options, type OvationError, type Socket } from '../../src/index.js';
import { decode, encode } from '../../src/wire/codec.js';
import type { Init } from '../../src/wire/field.js';
import { ClientFrame, ServerFrame, type Reply } from '../../src/wire/generated.js';

type Kind = keyof ClientFrame;

export const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

export class FakeServer {
  readonly frames: ClientFrame[] = [];
  readonly answers: Partial<Record<Kind, Init<Reply> | undefined>> = {
    hello: { welcome: { user: 'alice' } },
    join: { joined: { position: { epoch: 1, offset: 10 }, liveAfter: 11 } },
    leave: {},
    watch: {},
    unwatch: {},
    ping: {},
  };
  socket: FakeSocket | undefined;

  got(kind: Kind): ClientFrame[] {
    return this.frames.filter((frame) => frame[kind]);
  }

  push(frame: Init<ServerFrame>): void {
    this.socket?.fire('message', { data: encode(ServerFrame, frame).buffer });
  }

  /** Answers the latest request of a kind. */
  async reply(kind: Kind, reply: Init<Reply> = {}): Promise<void> {
    this.push({ reply: { ...reply, id: this.got(kind).at(-1)?.id } });
    await pass();
  }

  /** Closes the socket, and gives the client time to return. */
  async drop(code = 1006): Promise<void> {
    this.socket?.fire('close', { code, reason: '' });
    await pass(1_100);
  }
}

class FakeSocket extends EventTarget {
  binaryType = '';
  readyState = 1;

  constructor(private readonly server: FakeServer) {
    super();
    server.socket = this;
    queueMicrotask(() => this.fire('open'));
  }

  fire(type: string, fields = {}): void {
    this.dispatchEvent(Object.assign(new Event(type), fields));
  }

  send(data: ArrayBuffer): void {
    const frame = decode(ClientFrame, new Uint8Array(data)) as ClientFrame;
    this.server.frames.push(frame);
    const answer = Object.entries(this.server.answers).find(([kind]) => kind in frame)?.[1];
    if (answer) queueMicrotask(() => this.server.push({ reply: { ...answer, id: frame.id } }));
  }

  close(): void {
    this.readyState = 3;
  }
}

/** Every backoff is half of its ceiling: 250 ms, then 500 ms, and so on. */
export async function connect(options: Partial<Options> = {}, answers: FakeServer['answers'] = {}) {
  vi.useFakeTimers();
  vi.spyOn(Math, 'random').mockReturnValue(0.5);
  const server = new FakeServer();
  Object.assign(server.answers, answers);
  const WebSocket = FakeSocket.bind(null, server) as unknown as new () => Socket;
  const client = new Ovation({ url: 'ws://fake', WebSocket, ...options });
  const errors: OvationError[] = [];
  client.on('error', (error) => errors.push(error));
  const room = client.join('r');
  onTestFinished(() => {
    client.close();
    vi.restoreAllMocks().useRealTimers();
  });
  await pass();
  return { server, client, room, errors };
}

/** The code that a call ends with, or `done`. */
export const outcome = (call: Promise<unknown>) =>
  call.then(
    () => 'done',
    (error: unknown) => (error as OvationError).code,
  );
