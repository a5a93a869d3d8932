import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Workspace } from 'rookery';
import { memory } from 'rookery/memory';
import { MemoryStore } from 'rookery/testing';
import { startFleet } from '../support/fleet.js';

export const WORKSPACES = [
  ['SQLite', () => Workspace.ephemeral()],
  ['keyed records', () => Workspace.stateless(new MemoryStore())],
];

/** The model calls the tool that the message names, as `[name, input]`, and replies with the result. */
const script = ({ lastUserText, toolResults }) => {
  if (toolResults.length > 0) return toolResults[0];
  const [name, input] = JSON.parse(lastUserText);
  return { toolCalls: [{ name, input }] };
};

export async function startMemory({ memory: memoryOptions = {}, modules = [], ...options } = {}) {
  const memories = memory(memoryOptions);
  const fleet = await startFleet({ script, modules: [memories, ...modules], ...options });
  const keep = (agent, texts) => Promise.all(texts.map((text) => memories.remember({ agent, text })));
  const recalled = async (agent, query, limit?) =>
    (await memories.recall({ agent, query, limit })).memories.map(({ text }) => text);
  return { ...fleet, memories, keep, recalled };
}

export async function use(agent, name, input, options?) {
  return (await agent.run(JSON.stringify([name, input]), options)).reply;
}

export function bytesUnder(dir) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map((file) => readFileSync(join(file.parentPath, file.name), 'latin1')).join('\n');
}

export const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index));
