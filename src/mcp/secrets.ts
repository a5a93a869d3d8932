import { CREDENTIAL_NAME, masker, SHORTEST_CREDENTIAL } from '../protocol/masking.js';
import type { Address, HttpAddress } from './server.js';

/** A function's newest values. Enough for any that a request under way can have sent. */
const ROTATED_KEPT = 64;

const LONG = 20;

type Named = [name: string, value: string];

function namedValues(address: Address): Named[] {
  if (address.transport === 'stdio') {
    const args = address.args.map((arg, at, all): Named => {
      const [, flag, value] = /^(-[\w-]+)=(.*)$/s.exec(arg) ?? [];
      const before = all[at - 1] ?? '';
      return [flag ?? (before.startsWith('-') ? before : ''), value ?? arg];
    });
    // Most arguments are paths and words that an error needs.
    return [
      ...Object.entries(address.env),
      ...args.filter(([name, value]) => isCredential(name, value) || passwordIn(value)),
    ];
  }
  const { url, headers } = address;
  const segments = url.pathname.split('/').filter((segment) => segment.length >= LONG && /\d/.test(segment));
  return [...Object.entries(headers), ...url.searchParams, ...segments.map((segment): Named => ['token', segment])];
}

/** Headers that a function gives are taken to hold some. */
export function hasCredentials(address: HttpAddress): boolean {
  if (typeof address.headers === 'function') return true;
  return namedValues(address).some(([name]) => CREDENTIAL_NAME.test(name));
}

function isCredential(name: string, value: string): boolean {
  return value.length >= SHORTEST_CREDENTIAL && (CREDENTIAL_NAME.test(name) || looksRandom(value));
}

/** Whether it has a long, unbroken run of letters and digits, mixed, and is no path or sentence. */
function looksRandom(value: string): boolean {
  const isRandom = (run: string): boolean => run.length >= LONG && /\d/.test(run) && /\D/.test(run);
  return !/[\s/]/.test(value) && value.split(/[^a-z\d]/i).some(isRandom);
}

function passwordIn(value: string): string {
  return URL.parse(value)?.password ?? '';
}

/** Takes what the host gave a server back out of that server's words. */
export class Secrets {
  readonly #address: Address;
  readonly #rotated = new Map<string, string>();
  #maskers: Record<'all' | 'credentials', (text: string) => string> | undefined;

  constructor(address: Address) {
    this.#address = address;
  }

  /** Adds the headers that the host's function gave. */
  learn(headers: Record<string, string>): void {
    for (const [name, value] of Object.entries(headers)) {
      if (!this.#rotated.delete(value)) this.#maskers = undefined;
      this.#rotated.set(value, name);
      if (this.#rotated.size > ROTATED_KEPT) this.#rotated.delete(this.#rotated.keys().next().value as string);
    }
  }

  /** For errors and logs. */
  hideAll(text: string): string {
    return this.#build().all(text);
  }

  /** For results, which masking a setting such as a folder or a region would make wrong. */
  hideCredentials(text: string): string {
    return this.#build().credentials(text);
  }

  #build(): Record<'all' | 'credentials', (text: string) => string> {
    if (this.#maskers) return this.#maskers;
    const given = [
      ...namedValues(this.#address),
      ...Array.from(this.#rotated, ([value, name]): Named => [name, value]),
    ];
    const named = given.flatMap(([name, value]): Named[] => [
      [name, value.trim()],
      // A server may quote "Bearer abc" without its scheme.
      [name, value.trim().replace(/^(bearer|basic|token) +/i, '')],
      ['password', passwordIn(value)],
    ]);
    this.#maskers = {
      all: masker(named.map(([, value]) => value)),
      credentials: masker(named.filter(([name, value]) => isCredential(name, value)).map(([, value]) => value)),
    };
    return this.#maskers;
  }
}
