import manifest from '../../package.json' with { type: 'json' };
import type { Effect, JsonSchema, Operation } from '../index.js';

export interface Parameter {
  name: string;
  required: boolean;
  description: string | undefined;
  schema: JsonSchema;
}

export interface Method {
  name: string;
  summary: string;
  'x-effect': Effect;
  params: Parameter[];
  result: { name: string; schema: JsonSchema };
}

export interface OpenRpc {
  openrpc: string;
  info: { title: string; version: string };
  methods: Method[];
}

/** In the order that they are given by position. OpenRPC wants the required ones first. */
export function parametersOf({ input }: Operation): Parameter[] {
  const { properties = {}, required = [] } = input as { properties?: Record<string, JsonSchema>; required?: string[] };
  return Object.entries(properties)
    .map(([name, schema]) => ({
      name,
      required: required.includes(name),
      description: schema.description as string | undefined,
      schema,
    }))
    .sort((a, b) => Number(b.required) - Number(a.required));
}

export function openRpcOf(operations: Iterable<Operation>): OpenRpc {
  return {
    openrpc: '1.3.2',
    info: { title: 'Rookery', version: manifest.version },
    methods: Array.from(operations, (operation) => ({
      name: operation.name,
      summary: operation.description,
      'x-effect': operation.effect,
      params: parametersOf(operation),
      result: { name: 'result', schema: operation.output },
    })),
  };
}
