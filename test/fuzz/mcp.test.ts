import { resolve } from 'node:path';
import * as fc from 'fast-check';
import { McpServer } from 'rookery';
import { expect, test } from 'vitest';
import { listed } from '../mcp/fixtures/brain.js';
import { call, startWith, stdioFixture, toolsOf } from '../mcp/support.js';
import { anyCharacter, awkwardText, forAll, madeOf, oneOf, pieceSizes, samples } from '../support/fuzz.js';

test('a reply arrives as it was written, in any pieces and after any lines that are not messages', async () => {
  const args = [resolve('test/mcp/fixtures/ragged-server.js')];
  const { agent } = await startWith(McpServer.stdio({ name: 's', command: process.execPath, args }));
  const input = fc.record({
    text: awkwardText.map((text) => `x${text}x`),
    noise: madeOf(['\n', 'null\n', '{}\n', '[1]\n', '{"id":\n', awkwardText.map((text) => `${text}\n`)], 3),
    ending: oneOf('\n', '\r\n', '\n\n'),
    sizes: pieceSizes(40),
  });
  await forAll(50, input, async (each) => {
    expect(await call(agent, 's__echo', each)).toBe(each.text);
  });
});

test('tools of any names get distinct names that a model accepts, each of which calls its own', async () => {
  const drawn = await samples(40, madeOf([...'aA._-/ é', '__', 'x'.repeat(30), anyCharacter], 4, 1));
  const names = [...new Set(drawn)].slice(0, 300);
  const { agent } = await startWith(stdioFixture({}, { tools: names.map((name) => listed(name)) }).server);
  const offered = await toolsOf(agent);
  expect(offered.filter((name) => !/^[\w-]{1,64}$/.test(name))).toEqual([]);
  const results = await Promise.all(offered.map((name) => call(agent, name)));
  expect(results.sort()).toEqual(names.map((name) => `ran ${name}`).sort());
});
