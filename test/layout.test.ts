import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { runScript } from './support/process.js';

const CORE = [
  ['protocol'],
  ['provider', 'store', 'access'],
  ['turn', 'tools', 'mcp', 'skills'],
  ['supervisor', 'shard'],
  ['index.js', 'index.ts'],
];

const FLOORS = [
  ...CORE,
  [
    'batch',
    'load',
    'testing',
    'openai',
    'operations',
    'cron',
    'channels',
    'memory',
    'search',
    'managed',
    'postgres',
    'cluster',
  ],
  ['server', 'tui', 'config'],
  ['cli'],
];

const partOf = (path) => relative('src', path).split('/')[0];
const floorOf = (part) => FLOORS.findIndex((floor) => floor.includes(part));

/** The source files and packages that an entry point reaches, bundled or not. `isFollowed` picks the kinds of import. */
async function reachOf(entry, isFollowed) {
  const options = { bundle: true, write: false, metafile: true, packages: 'external', platform: 'node' } as const;
  const { inputs } = (await build({ ...options, format: 'esm', entryPoints: [entry] })).metafile;
  const files = new Set([entry]);
  const packages = new Set();
  for (const file of files) {
    for (const { path, kind, external } of inputs[file].imports) {
      if (isFollowed(kind)) (external ? packages : files).add(path);
    }
  }
  return { files: [...files].filter((file) => file.startsWith('src/')), packages: [...packages].sort() as string[] };
}

test('no floor imports from one above it, and the supervisor and the shard meet only in the protocol', () => {
  const files = readdirSync('src', { recursive: true }).filter((file) => /\.tsx?$/.test(file));
  const faults = files.flatMap((file) => {
    const path = join('src', file);
    const from = partOf(path);
    if (floorOf(from) < 0) return [`${path} is on no floor`];
    return [...readFileSync(path, 'utf8').matchAll(/(?:from |import[ (])'(\.[^']+\.js)'/g)]
      .map(([, target]) => partOf(join(dirname(path), target)))
      .filter((to) => floorOf(to) > floorOf(from) || [from, to].sort().join() === 'shard,supervisor')
      .map((to) => `${path} imports ${to}`);
  });
  expect(files.length).toBeGreaterThan(0);
  expect(faults).toEqual([]);
});

test.each(['src/index.ts', 'workers/shard.ts', 'workers/store.ts'])(
  '%s imports no module, even on first use',
  async (entry) => {
    const { files, packages } = await reachOf(entry, () => true);
    expect(files).toContain('src/protocol/errors.ts');
    expect(files.filter((file) => !CORE.flat().includes(partOf(file)))).toEqual([]);
    expect(packages.filter((name) => /^(rookery|pg|bullmq|ioredis|hono|croner|grammy)\b/.test(name))).toEqual([]);
  },
);

describe('importing rookery', () => {
  const SMALL = ['comlink', 'eventemitter3', 'fastest-levenshtein', 'lru-cache', 'proxy-from-env'];

  test('loads only small packages, and none of the network or the terminal', async () => {
    const { packages } = await reachOf('src/index.ts', (kind) => kind === 'import-statement');
    expect(packages.filter((name) => !['node', ...SMALL].includes(name.split(/[:/]/)[0]))).toEqual([]);
    expect(packages.filter((name) => /^node:(https?|http2|tls|readline|tty)\b/.test(name))).toEqual([]);
  });

  /** Text from each library's own code, which shows wherever the build has put it. */
  const MARKS = {
    'the model SDK': ['openai', 'X-Stainless-Lang'],
    MCP: ['@modelcontextprotocol/client', 'notifications/roots/list_changed'],
    'the HTTP server': ['hono', 'Context is not finalized'],
    'the queue': ['bullmq', 'moveToActive'],
    spreadsheets: ['read-excel-file/node', 'sharedStrings'],
    'the command line': ['commander', 'commander.helpDisplayed'],
    'the terminal': ['@earendil-works/pi-tui', 'ProcessTerminal'],
  };

  async function marksAfterImporting(names) {
    const { stdout, stderr } = await runScript(`
      for (const name of ${JSON.stringify(names)}) await import(name);
      const { readFileSync } = await import('node:fs');
      const session = new (await import('node:inspector')).Session();
      session.connect();
      const urls = [];
      session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
      session.post('Debugger.enable');
      const code = urls.filter((url) => /^file:.*js$/.test(url)).map((url) => readFileSync(new URL(url), 'utf8')).join();
      const found = Object.entries(${JSON.stringify(MARKS)}).filter(([, [, mark]]) => code.includes(mark));
      console.log(JSON.stringify(found.map(([what]) => what)));`);
    expect(stdout, stderr).not.toBe('');
    return JSON.parse(stdout);
  }

  test('as built, loads no model SDK, MCP, HTTP server, queue, spreadsheet or terminal code', async () => {
    expect(await marksAfterImporting(['rookery'])).toEqual([]);
    expect(await marksAfterImporting(Object.values(MARKS).map(([name]) => name))).toEqual(Object.keys(MARKS));
  });
});
