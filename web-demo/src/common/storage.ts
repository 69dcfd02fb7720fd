type Area = 'localStorage' | 'sessionStorage';

/** One stored text. A browser may forbid storage; the page then works, but forgets on a reload. */
export function stored(area: Area, key: string) {
  return {
    read(): string | null {
      try {
        return window[area].getItem(key);
      } catch {
        return null;
      }
    },
    write(value: string | null): void {
      try {
        if (value === null) window[area].removeItem(key);
        else window[area].setItem(key, value);
      } catch (error) {
        console.warn(`${key} will not outlast this page`, error);
      }
    },
  };
}
