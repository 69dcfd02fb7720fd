import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';
import { notices } from './scripts/notices.ts';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  resolve: { alias: { '@ovation/client': here('../sdk/src/index.ts') } },
  plugins: [notices('assets/licenses.txt')],
  build: {
    target: 'es2022',
    modulePreload: { polyfill: false },
    rolldownOptions: {
      input: { room: here('index.html'), console: here('console.html') },
      // The server sends `no-cache`, so names need no hash, and a rebuild changes files in place.
      output: {
        entryFileNames: 'assets/[name].js',
        chunkFileNames: 'assets/shared.js',
        assetFileNames: ({ names: [name = ''] }) =>
          /^(room|console)\./.test(name) ? 'assets/[name][extname]' : 'assets/shared[extname]',
      },
    },
  },
});
