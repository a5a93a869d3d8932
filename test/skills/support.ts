import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';

export function skillFile(name, description = `About ${name}.`, instructions = `Do ${name}.`) {
  return `---\nname: ${name}\ndescription: ${description}\n---\n\n${instructions}\n`;
}

/** Writes files, by their paths, into a folder. */
export function folderOf(files, folder = tempFolder()) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** A message in JSON is the input of `read_skill`, whose result is the reply. Any other gets the system prompt. */
export function script({ toolResults, lastUserText, body }) {
  if (toolResults.length > 0) return toolResults[0];
  if (lastUserText.startsWith('{')) return { toolCalls: [{ name: 'read_skill', input: JSON.parse(lastUserText) }] };
  return body.messages.find(({ role }) => role === 'system')?.content ?? 'No prompt.';
}

export async function startAgent(options, runtimeOptions = {}) {
  const fleet = await startFleet({ script, ...runtimeOptions });
  return { ...fleet, agent: fleet.runtime.agent({ id: 'a', ...options }) };
}

export async function read(agent, input) {
  return (await agent.run(JSON.stringify(input))).reply;
}

/** The skills in an agent's prompt. */
export async function listed(agent) {
  const [, ...lines] = (await agent.run('List them.')).reply.split(/[\n\r\u0085\u2028\u2029]/);
  return lines.map((line) => JSON.parse(line));
}

export async function namesOf(agent) {
  return (await listed(agent)).map(({ name }) => name);
}
