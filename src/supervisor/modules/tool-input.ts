import type { Rules } from '../../protocol/options.js';
import { schemaOf } from '../../protocol/rule-schema.js';
import { withoutNulls } from './operation.js';

/** Option rules as a tool's input. Models send `null` for a parameter that they leave out. */
export function inputOf<Input>(name: string, rules: Rules<Input>): ReturnType<typeof schemaOf<Input>> {
  const strict = schemaOf(name, rules)['~standard'];
  return { '~standard': { ...strict, validate: (input) => strict.validate(withoutNulls(input)) } };
}
