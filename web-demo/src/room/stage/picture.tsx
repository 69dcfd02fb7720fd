import { useEffect, useRef, useState } from 'preact/hooks';
import { playConcert } from './concert.ts';

export function Concert({ still }: { still: boolean }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => (canvas.current ? playConcert(canvas.current, still) : undefined), [still]);
  return <canvas ref={canvas} class="picture" aria-hidden="true" />;
}

/** Plays the visitor's file from their disk; nothing is uploaded. */
export function OwnVideo({ file, onError }: { file: File; onError: () => void }) {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const made = URL.createObjectURL(file);
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [file]);
  return <video class="picture" src={url} onError={onError} autoplay loop controls playsInline />;
}
