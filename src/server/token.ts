import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { asRookeryError } from '../protocol/errors.js';
import { invalidOption } from '../protocol/options.js';
import { isToken } from './options.js';

export function newToken(): string {
  return randomBytes(32).toString('base64url');
}

/** The token in a file, which is made if it is missing. */
export function tokenIn(file: string): string {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    if (!statSync(file, { throwIfNoEntry: false })) writeFileSync(file, `${newToken()}\n`, { mode: 0o600, flag: 'wx' });
    const token = readFileSync(file, 'utf8').trim();
    if (!isToken.test(token)) throw invalidOption(file, 'it holds no token. Delete it, and a new one is made.');
    if (process.platform !== 'win32' && statSync(file).mode & 0o077) {
      throw invalidOption(file, 'other users can read this token. Delete it, and a new one is made.');
    }
    return token;
  } catch (thrown) {
    throw asRookeryError(thrown, 'INVALID_OPTION', `Cannot keep the token in ${file}`);
  }
}
