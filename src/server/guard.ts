import { hash, timingSafeEqual } from 'node:crypto';
import { isIP } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Context } from 'hono';
import { inMiB } from '../protocol/limits.js';
import type { AppOptions } from './options.js';

/** A request that is turned away before anything is done for it. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string;
  readonly headers: Record<string, string> | undefined;

  constructor(status: number, code: string, message: string, headers?: Record<string, string>) {
    super(message);
    this.status = status;
    this.code = code;
    this.headers = headers;
  }
}

const digestOf = (text: string): Buffer => hash('sha256', text, 'buffer');

/** Decides who may ask, and how much. Each check throws a `Refusal`. */
export class Guard {
  readonly #tokenDigest: Buffer;
  readonly #hosts: ReadonlySet<string>;
  readonly #origins: ReadonlySet<string>;
  readonly #maxBodyBytes: number;

  constructor({ token, allowedHosts = [], allowedOrigins = [], maxBodyBytes = 16 * 2 ** 20 }: AppOptions) {
    this.#tokenDigest = digestOf(token);
    this.#hosts = new Set(['localhost', ...allowedHosts.map((name) => name.toLowerCase())]);
    this.#origins = new Set(allowedOrigins);
    this.#maxBodyBytes = maxBodyBytes;
  }

  /**
   * A page can point a name of its own at this machine, but it cannot make a browser send an address as the Host. Gives
   * the headers that let an allowed site's page read the response.
   */
  checkSite({ req }: Context): Record<string, string> | undefined {
    const host = (req.header('host') ?? new URL(req.url).host).toLowerCase();
    const name = host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
    if (!this.#hosts.has(name) && !isIP(name)) {
      throw new Refusal(403, 'FORBIDDEN', `This server does not answer to that Host. Add the name to 'allowedHosts'.`);
    }
    const origin = req.header('origin');
    if (origin === undefined || origin === `http://${host}` || origin === `https://${host}`) return undefined;
    if (this.#origins.has(origin)) {
      return { 'access-control-allow-origin': origin, 'access-control-expose-headers': '*', vary: 'origin' };
    }
    throw new Refusal(403, 'FORBIDDEN', `Pages of that Origin may not call this server. Add it to 'allowedOrigins'.`);
  }

  checkToken({ req }: Context): void {
    const given = /^bearer +(\S+)$/i.exec(req.header('authorization') ?? '')?.[1];
    if (given !== undefined && timingSafeEqual(digestOf(given), this.#tokenDigest)) return;
    const message = `Send the server's token, as 'Authorization: Bearer TOKEN'.`;
    throw new Refusal(401, 'UNAUTHORIZED', message, { 'www-authenticate': 'Bearer' });
  }

  /** A body of a stated length is judged by that, which keeps it off the web stream that counting needs. */
  async readBody({ req }: Context): Promise<string> {
    const length = req.header('content-length');
    try {
      if (length === undefined) return await text(this.#counted(req.raw.body ?? []));
      this.#checkSize(Number(length));
      return await req.text();
    } catch (thrown) {
      throw thrown instanceof Refusal ? thrown : new Refusal(400, 'INVALID_INPUT', 'The body did not arrive whole.');
    }
  }

  async *#counted(body: AsyncIterable<Uint8Array> | never[]): AsyncGenerator<Uint8Array> {
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      this.#checkSize(size);
      yield chunk;
    }
  }

  #checkSize(size: number): void {
    if (size <= this.#maxBodyBytes) return;
    throw new Refusal(
      413,
      'TOO_LARGE',
      `The body is over ${inMiB(this.#maxBodyBytes)}. Send less, or raise 'maxBodyBytes'.`,
    );
  }
}
