import { inMiB } from '../../protocol/limits.js';

/** Both as it is sent and once it is decompressed. */
export const MAX_BODY_BYTES = 5 * 2 ** 20;
export const TOO_LARGE = `The page is larger than ${inMiB(MAX_BODY_BYTES)}, which is the limit.`;

/** A response as it came, on its way to the thread that makes text of it. */
export interface Download {
  /** After any redirects. */
  url: string;
  status: number;
  type: string | undefined;
  encoding: string | undefined;
  body: Uint8Array;
}
