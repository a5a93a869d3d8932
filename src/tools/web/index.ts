import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { BuiltinCall, BuiltinTool, Service } from '../../protocol/builtin.js';
import { TaskPool } from '../task-pool.js';
import { download } from './download.js';
import type { WebOptions } from './options.js';
import type * as tasks from './readable.js';

/** Pages in hand at once, across the fleet. The rest wait their turn. */
const MAX_FETCHES = 64;
const DOWNLOAD_MS = 30_000;

interface FetchInput {
  url: string;
  offset?: number;
}

/** It has threads of its own, so that no page can hold up the file tools. */
class Fetcher implements Service {
  readonly #limit = pLimit(MAX_FETCHES);
  readonly #threads = new TaskPool<typeof tasks>('web', 2, 'The page is too complex to read.');

  fetch({ url, offset = 0 }: FetchInput, allowHosts: readonly string[], signal: AbortSignal): Promise<string> {
    return this.#limit(async () => {
      signal.throwIfAborted();
      if (!URL.canParse(url)) throw new Error('That is not a URL. Give a whole one, such as https://example.com/page.');
      const deadline = AbortSignal.timeout(DOWNLOAD_MS);
      const page = await download(new URL(url), allowHosts, AbortSignal.any([signal, deadline])).catch((thrown) => {
        throw deadline.aborted ? new Error(`The page did not arrive in ${DOWNLOAD_MS / 1000} seconds.`) : thrown;
      });
      return this.#threads.run('readable', { download: page, offset }, signal);
    });
  }

  close(): Promise<void> {
    return this.#threads.close();
  }
}

const tools = new LRUCache<string, BuiltinTool<FetchInput>>({
  max: 1000,
  memoMethod(key) {
    const allowHosts: string[] = JSON.parse(key);
    return {
      name: 'web_fetch',
      description: 'Get a web page or other text by its URL. HTML comes as readable text.',
      input: {
        type: 'object',
        properties: {
          url: { type: 'string', maxLength: 8192, description: 'An http or https URL' },
          offset: { type: 'integer', minimum: 0, description: 'The character to start at, for a long page' },
        },
        required: ['url'],
        additionalProperties: false,
      },
      effect: 'read',
      execute: (input, { holder, signal }: BuiltinCall) =>
        holder.services.get(Fetcher).fetch(input, allowHosts, signal),
    };
  },
});

export function webFetchTool(options: WebOptions | undefined): BuiltinTool {
  return tools.memo(JSON.stringify(options?.allowHosts ?? []));
}
