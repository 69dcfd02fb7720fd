// React Native may have neither TextEncoder nor TextDecoder. One path for every platform means
// that the tested code is the code that runs.

const REPLACEMENT = 0xfffd;

/** Half an emoji, as `slice` leaves it, becomes U+FFFD: the server closes on invalid UTF-8. */
export function encodeUtf8(text: string): number[] {
  const bytes: number[] = [];
  for (const character of text) {
    let point = character.codePointAt(0) ?? REPLACEMENT;
    if (point >= 0xd800 && point <= 0xdfff) point = REPLACEMENT;
    const tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    bytes.push(tail === 0 ? point : ((0xff80 >> tail) & 0xff) | (point >> (6 * tail)));
    for (let left = tail - 1; left >= 0; left--) bytes.push(0x80 | ((point >> (6 * left)) & 0x3f));
  }
  return bytes;
}

/** Expects valid UTF-8, which is all that the server sends. */
export function decodeUtf8(bytes: Iterable<number>): string {
  let text = '';
  let point = 0;
  let tail = 0;
  for (const byte of bytes) {
    if (tail > 0) {
      point = (point << 6) | (byte & 0x3f);
      tail--;
    } else {
      tail = byte < 0x80 ? 0 : byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
      point = tail === 0 ? byte : byte & (0x3f >> tail);
    }
    if (tail === 0) text += String.fromCodePoint(point);
  }
  return text;
}
