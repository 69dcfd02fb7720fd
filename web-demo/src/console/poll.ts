import { useEffect, useState } from 'preact/hooks';
import { causeOf } from './api.ts';

export interface Polled<T> {
  /** The latest answer, which is kept while later requests fail. */
  value?: T;
  failure?: string;
}

/**
 * Repeats `read`, one call at a time, for as long as the component lives. Each call gets the answer
 * before it. Only the first `read` is used: give the component a `key` to start anew.
 */
export function usePoll<T>(read: (previous?: T) => Promise<T>, everyMs = 1000): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  useEffect(() => {
    let stopped = false;
    const step = async (value?: T) => {
      if (stopped) return;
      const due = performance.now() + everyMs;
      try {
        value = await read(value);
        setPolled({ value });
      } catch (error) {
        setPolled({ value, failure: causeOf(error) });
      }
      setTimeout(() => void step(value), due - performance.now());
    };
    void step();
    return () => {
      stopped = true;
    };
  }, []);
  return polled;
}
