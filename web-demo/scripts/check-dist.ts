// Fails unless `dist` is byte for byte what the sources build.

import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'vite';

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) =>
    statSync(join(folder, name)).isFile(),
  );

const same = (one: string, other: string) =>
  existsSync(one) && existsSync(other) && readFileSync(one).equals(readFileSync(other));

const fresh = mkdtempSync(join(tmpdir(), 'ovation-dist-'));
try {
  await build({ logLevel: 'warn', build: { outDir: fresh, emptyOutDir: true } });
  const names = new Set([...filesIn('dist'), ...filesIn(fresh)]);
  const stale = [...names].filter((name) => !same(join('dist', name), join(fresh, name)));
  if (stale.length > 0) {
    console.error(`dist is out of date (${stale.join(', ')}): run \`npm run build\` and commit it`);
    process.exitCode = 1;
  }
} finally {
  rmSync(fresh, { recursive: true });
}
