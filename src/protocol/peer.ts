import { RookeryError } from './errors.js';

/**
 * Imports an optional peer dependency, or throws `MISSING_PACKAGE`. `packages` is what to give `npm install`. `load`
 * holds the `import()`, so that its type is known and a bundler can see it.
 */
export async function importPeer<Peer>(feature: string, packages: string, load: () => Promise<Peer>): Promise<Peer> {
  try {
    return await load();
  } catch (cause) {
    const message = `${feature} needs a package that could not be loaded. Run: npm install ${packages}`;
    throw new RookeryError('MISSING_PACKAGE', message, { cause });
  }
}
