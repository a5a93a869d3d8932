import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';

const FLOORS = [
  ['protocol'],
  ['provider', 'store', 'access'],
  ['turn', 'tools', 'mcp', 'skills'],
  ['supervisor', 'shard'],
  ['index.js', 'index.ts'],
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

test('no floor imports from one above it, and the supervisor and the shard meet only in the protocol', () => {
  const files = readdirSync('src', { recursive: true }).filter((file) => file.endsWith('.ts'));
  const faults = files.flatMap((file) => {
    const path = join('src', file);
    const from = partOf(path);
    if (floorOf(from) < 0) return [`${path} is on no floor`];
    return [...readFileSync(path, 'utf8').matchAll(/(?:from |import\()'(\.[^']+\.js)'/g)]
      .map(([, target]) => partOf(join(dirname(path), target)))
      .filter((to) => floorOf(to) > floorOf(from) || [from, to].sort().join() === 'shard,supervisor')
      .map((to) => `${path} imports ${to}`);
  });
  expect(files.length).toBeGreaterThan(0);
  expect(faults).toEqual([]);
});
