import { listIn, objectIn, stringIn } from '../provider/json.js';
import type { SearchEngine } from '../search/engine.js';
import { type Client, listOf } from './client.js';

export function managedEngine(client: Client, route: string): SearchEngine {
  return {
    async search({ query, signal }) {
      const payload = await client.call(`/${route}/search`, { objective: query, searchQueries: [query] }, { signal });
      return listOf(payload, 'results')
        .map(objectIn)
        .map(({ title, url, excerpts }) => ({
          title: stringIn(title),
          url: stringIn(url),
          snippet: listIn(excerpts).map(stringIn).join(' … '),
        }));
    },
  };
}
