import { writeFileSync } from 'node:fs';
import { generate, OUTPUT } from './schema.js';

writeFileSync(OUTPUT, await generate());
