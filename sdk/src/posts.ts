import type { Connection } from './connection.js';
import { Emitter, isolate } from './emitter.js';
import type { OvationError } from './errors.js';
import { Subscriptions, type Subscriber } from './subscriptions.js';
import type { PostCounts } from './wire/generated.js';

interface Post extends Subscriber {
  events: Emitter<{ counts: PostCounts }>;
  watchers: number;
  latest?: PostCounts;
}

/** Watched posts. All the watchers of a post share one subscription. */
export class Posts {
  private readonly posts: Subscriptions<Post>;

  constructor(
    connection: Connection,
    private readonly onError: (error: OvationError) => void,
  ) {
    this.posts = new Subscriptions(connection, (post) => ({ unwatch: { post } }));
  }

  watch(id: string, listener: (counts: PostCounts) => void): () => void {
    const post: Post = this.posts.get(id) ?? {
      events: new Emitter(),
      watchers: 0,
      request: () => ({ watch: { post: id } }),
      refused: this.onError,
    };
    const { latest } = post;
    const unsubscribe = post.events.on('counts', listener);
    let stopped = false;
    post.watchers++;
    this.posts.set(id, post);
    // The server sends nothing for a second watcher. Deferred, so that the caller has `stop` first.
    void Promise.resolve().then(() => {
      if (latest && latest === post.latest && !stopped) isolate(() => listener(latest));
    });
    return () => {
      if (stopped) return;
      stopped = true;
      unsubscribe();
      if (--post.watchers === 0 && this.posts.get(id) === post) this.posts.set(id, undefined);
    };
  }

  receive(offered: PostCounts): void {
    const post = this.posts.get(offered.post);
    if (!post) return;
    const { latest } = post;
    const isNewer = !latest || offered.version > latest.version;
    if (!isNewer && offered.stale === latest.stale) return;
    // A node that is behind may not move the counts back, but it knows whether they are stale.
    post.latest = isNewer ? offered : { ...latest, stale: offered.stale };
    post.events.emit('counts', post.latest);
  }
}
