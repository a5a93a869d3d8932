import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { objectSchema, optionChecker, type Rules } from './options.js';

/** Option rules as a Standard Schema. A mistake is thrown, as the coded error that names it. */
export function schemaOf<Options>(
  where: string,
  rules: Rules<Options>,
): StandardSchemaV1<Options> & StandardJSONSchemaV1<Options> {
  const check = optionChecker(where, rules);
  const describe = () => objectSchema(rules);
  return {
    '~standard': {
      version: 1,
      vendor: 'rookery',
      jsonSchema: { input: describe, output: describe },
      validate(value) {
        check(value);
        return { value: value as Options };
      },
    },
  };
}
