import type { IconNode } from 'lucide';
import { h } from 'preact';

/** A decoration: the control that holds it carries the label. */
export function Icon({ shape }: { shape: IconNode }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      {shape.map(([tag, attributes]) => h(tag, attributes))}
    </svg>
  );
}
