import type { StandardJSONSchemaV1 } from '@standard-schema/spec';
import type { JsonSchema, Schema } from '../index.js';
import { asRookeryError } from '../protocol/errors.js';
import { changed } from './intake.js';
import type { Journal } from './journal.js';
import { type BatchOptions, modelOf } from './options.js';

export function jsonSchemaOf(schema: Schema | undefined): JsonSchema | undefined {
  const standard = (schema as StandardJSONSchemaV1 | undefined)?.['~standard'];
  try {
    return standard ? standard.jsonSchema.input({ target: 'draft-07' }) : (schema as JsonSchema | undefined);
  } catch (thrown) {
    throw asRookeryError(thrown, 'INVALID_OPTION', `The batch: its 'schema' cannot be shown as JSON Schema`);
  }
}

/** Records what the results depend on. Results that came from other settings are forgotten, or else this throws. */
export function pinSettings(journal: Journal, options: BatchOptions): void {
  const values = {
    prompt: options.prompt,
    'system prompt': options.systemPrompt,
    model: modelOf(options),
    agent: options.agent,
    schema: jsonSchemaOf(options.schema),
    'list of tools': options.tools?.map(({ name }) => name).sort(),
    temperature: options.temperature,
    'limit on output tokens': options.maxOutputTokens,
    'id column': options.idColumn,
  };
  const settings = Object.fromEntries(
    Object.entries(values).map(([name, value]) => [name, JSON.stringify(value) ?? 'not set']),
  );
  for (const [name, before] of Object.entries(journal.get('settings') ?? {})) {
    if (settings[name] === before) continue;
    if (options.overwrite || journal.rowCount() === 0) journal.forgetRows(1);
    else throw changed(`the ${name} has changed (it was ${before.length > 200 ? `${before.slice(0, 200)}…` : before})`);
  }
  journal.set('settings', settings);
}
