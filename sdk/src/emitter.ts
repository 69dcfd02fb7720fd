type Listener<T> = (value: T) => void;

export class Emitter<Events> {
  private readonly listeners: { [E in keyof Events]?: Set<Listener<Events[E]>> } = {};

  /** Returns a function that unsubscribes. */
  on<E extends keyof Events>(event: E, listener: Listener<Events[E]>): () => void {
    const listeners: Set<Listener<Events[E]>> = this.listeners[event] ?? new Set();
    this.listeners[event] = listeners;
    // Wrapped, so that a function that is added twice has two subscriptions.
    const entry: Listener<Events[E]> = (value) => listener(value);
    listeners.add(entry);
    return () => void listeners.delete(entry);
  }

  emit<E extends keyof Events>(event: E, value: Events[E]): void {
    const listeners = this.listeners[event];
    if (event === 'error' && !listeners?.size) console.error(value);
    for (const listener of [...(listeners ?? [])]) {
      if (listeners?.has(listener)) isolate(() => listener(value));
    }
  }
}

/** Runs the app's code. What it throws is reported as uncaught, and costs nobody else an item. */
export function isolate(callback: () => void): void {
  try {
    callback();
  } catch (error) {
    setTimeout(() => {
      throw error;
    });
  }
}
