import type { JsonSchema, Module } from '../index.js';
import { fleetOperations } from '../operations/fleet-operations.js';
import { type OpenRpc, openRpcOf } from '../operations/open-rpc.js';
import { about, either, is, nested, objectSchema, type Rule, rule } from '../protocol/options.js';
import { agentRules } from './agents.js';
import { PARTS, type Part } from './parts.js';
import { ANCHOR_KEY, MCP_SERVER, type NamedRules, PROVIDER, SERVER, TOP_RULES } from './rules.js';

/** The documents that the build writes into the package. */

const NOTHING = rule('nothing', (value) => value === null, { type: 'null' });

async function everyPart(): Promise<{ name: string; part: Part; module: Module }[]> {
  const context = { baseDir: '.', isOneShot: true };
  return Promise.all(
    Object.entries(PARTS).map(async ([name, load]) => {
      const part: Part = await load();
      return { name, part, module: part.default((name === 'backend' ? { apiKey: 'none' } : {}) as never, context) };
    }),
  );
}

/** The operations of Rookery's own modules, from which the command line makes its subcommands. */
export async function openRpc(): Promise<OpenRpc> {
  const modules = [fleetOperations(), ...(await everyPart()).map(({ module }) => module)];
  return openRpcOf(modules.flatMap(({ operations = [] }) => operations));
}

function section(description: string, entry: Rule, nameKey: string): Rule {
  const item = either(is.text, rule('an object', is.object.test, { type: 'object', required: [nameKey] }));
  return about(description, either(is.mapOf(either(entry, NOTHING)), is.arrayOf(item)));
}

/** A variable may stand where a number or a boolean does. */
function allowVariables(_key: string, schema: unknown): unknown {
  const { type } = Object(schema);
  return ['number', 'integer', 'boolean'].includes(type)
    ? { ...(schema as object), type: [type, 'string'], pattern: '\\$\\{' }
    : schema;
}

/** The JSON Schema of `rookery.yaml`. */
export async function configSchema(): Promise<JsonSchema> {
  const parts = await everyPart();
  const agent = nested('agent', agentRules(parts.map(({ module }) => module)));
  const rules: NamedRules = {
    ...TOP_RULES,
    providers: about('Models, by name.', is.mapOf(PROVIDER)),
    mcp: section('MCP servers, by name.', MCP_SERVER, 'name'),
    agents: section('Agents, by id.', agent, 'id'),
    templates: section('What callers may make agents from, by name.', agent, 'id'),
    modules: section('Files and packages to load, each with its options.', is.object, 'use'),
    server: about('For rookery serve.', SERVER),
    ...Object.fromEntries(parts.map(({ name, part }) => [name, either(part.declaration, NOTHING)])),
  };
  const whole = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'rookery.yaml',
    ...objectSchema(rules),
    patternProperties: { [ANCHOR_KEY.source]: {} },
  };
  return JSON.parse(JSON.stringify(whole, allowVariables));
}
