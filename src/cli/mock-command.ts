import { readFile } from 'node:fs/promises';
import { asRookeryError } from '../protocol/errors.js';
import { type MockOptions, startMock } from '../testing/mock.js';
import type { MockScript } from '../testing/mock-script.js';

export interface MockCommandOptions extends Pick<MockOptions, 'port' | 'latencyMs' | 'chunkDelayMs'> {
  /** The path of a JSON file that holds an array of replies. */
  script?: string | undefined;
  rpm?: number | undefined;
}

async function readScript(path: string): Promise<MockScript> {
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (error) {
    throw asRookeryError(error, 'INVALID_OPTION', `--script must name a JSON file of replies, and ${path} failed`);
  }
}

/** `rookery mock`: prints the base URL, then serves until SIGINT or SIGTERM. */
export async function mockCommand({ port, latencyMs, chunkDelayMs, script, rpm }: MockCommandOptions): Promise<void> {
  await using mock = await startMock({
    port,
    latencyMs,
    chunkDelayMs,
    script: script === undefined ? undefined : await readScript(script),
    rateLimit: rpm === undefined ? undefined : { requestsPerMinute: rpm },
    record: false,
  });
  const stopped = new Promise((stop) => process.once('SIGINT', stop).once('SIGTERM', stop));
  console.log(mock.baseUrl);
  await stopped;
}
