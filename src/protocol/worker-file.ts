import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { RookeryError } from './errors.js';

/** The path of a thread's entry point, which the build puts in `workers/` beside this module's bundle. */
export function workerFile(name: string): string {
  // A bundler that emits CommonJS leaves `import.meta.url` undefined.
  const path = import.meta.url && fileURLToPath(new URL(`./workers/${name}.js`, import.meta.url));
  if (existsSync(path)) return path;
  throw new RookeryError(
    'WORKER_CRASHED',
    `Rookery cannot find its worker file workers/${name}.js. If your app is bundled, mark 'rookery' as external.`,
  );
}
