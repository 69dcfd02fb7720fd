import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { formatCount } from '../common/format.ts';

/** Longer than a roll, or a busy count would never rest where it can be read. */
const REST_MS = 600;

/** Follows `value` at once after a quiet time, and otherwise every `REST_MS`. */
function usePaced<T>(value: T): T {
  const [shown, setShown] = useState(value);
  const restsUntil = useRef(0);
  useLayoutEffect(() => {
    if (value === shown) return;
    const show = () => {
      restsUntil.current = performance.now() + REST_MS;
      setShown(value);
    };
    const timer = setTimeout(show, restsUntil.current - performance.now());
    return () => clearTimeout(timer);
  }, [value]);
  return shown;
}

/** A count whose digits roll like an odometer's. One that is not known yet is a dash, never 0. */
export function RollingNumber({ value }: { value: number | undefined }) {
  const shown = usePaced(value);
  const text = shown === undefined ? '–' : formatCount(shown);
  return (
    <span class="rolling">
      <span class="unseen">{text}</span>
      {Array.from(text, (character, index) => (
        // Keyed from the right, so that each wheel keeps its place when the number grows.
        <span key={text.length - index} aria-hidden="true">
          {/\d/.test(character) ? (
            <span class="wheel" style={{ transform: `translateY(${-10 * Number(character)}%)` }} />
          ) : (
            character
          )}
        </span>
      ))}
    </span>
  );
}
