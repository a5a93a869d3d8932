import type { JsonSchema } from './model.js';

/** The schemas that a value may match, with each `anyOf` opened up. */
export function choicesOf(schema: JsonSchema | undefined): JsonSchema[] {
  return schema ? ((schema.anyOf as JsonSchema[] | undefined)?.flatMap(choicesOf) ?? [schema]) : [];
}
