// The part of the backend API that the console uses. /openapi.json describes all of it.

export interface NodeReport {
  name: string;
  sockets: number;
  danmu: number;
  taps: number;
  marks: number;
  deliveries: number;
  refusals: number;
  drops: number;
  lag_ms: number;
  away: string[];
}

export interface Nodes {
  nodes: NodeReport[];
  dependencies: string[];
}

export interface Hot {
  id: string;
  per_second: number;
  viewers?: number;
}

export interface RoomReport {
  taps: number;
  viewers: number;
  stale: boolean;
  notice: string;
  slow_mode_seconds: number;
  closed: boolean;
  congested: boolean;
}

export interface Position {
  epoch: number;
  offset: number;
}

export interface Items {
  items: {
    offset: number;
    time_ms: number;
    danmu?: { user: string; name?: string; text: string };
    deleted?: Position;
  }[];
  gap: boolean;
  position: Position;
}

export type Action =
  | ({ action: 'delete_danmu' } & Position)
  | { action: 'mute' | 'ban'; user: string; seconds?: number | null }
  | { action: 'unmute' | 'unban'; user: string }
  | { action: 'slow_mode'; seconds: number }
  | { action: 'pin'; text: string }
  | { action: 'close' | 'reopen' };

export interface AuditEntry {
  time_ms: number;
  actor: string | null;
  room: string | null;
  taken: Action & { reason: string | null };
}

const TIMEOUT_MS = 10_000;

const roomPath = (room: string) => `rooms/${encodeURIComponent(room)}`;

export const causeOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export class Api {
  constructor(
    private readonly key: string,
    private readonly onWrongKey: () => void,
  ) {}

  nodes() {
    return this.request<Nodes>('nodes');
  }

  hot() {
    return this.request<Record<'rooms' | 'posts', Hot[]>>('hot');
  }

  room(room: string) {
    return this.request<RoomReport>(roomPath(room));
  }

  items(room: string, since?: Position) {
    const query = since ? `?epoch=${since.epoch}&offset=${since.offset}` : '';
    return this.request<Items>(`${roomPath(room)}/items${query}`);
  }

  audit() {
    return this.request<{ entries: AuditEntry[] }>('moderation');
  }

  /** A null room means every room. */
  async moderate(room: string | null, action: Action): Promise<void> {
    await this.request(room === null ? 'moderation' : `${roomPath(room)}/moderation`, action);
  }

  private async request<Answer>(path: string, body?: Action): Promise<Answer> {
    const response = await fetch(`/v1/${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${this.key}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return (await response.json()) as Answer;
    if (response.status === 401) this.onWrongKey();
    // A proxy in between may answer with something other than the API's error shape.
    const failure = (await response.json().catch(() => ({}))) as { error?: { message: string } };
    throw new Error(failure.error?.message ?? `HTTP ${response.status}`);
  }
}
