import { NEXT, type Paging, pageByKey, pagingRules } from '../operations/paging.js';
import { about, is, nested, objectSchema, type Rule, type Rules, required } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { type Operation, operation } from '../supervisor/modules/operation.js';
import type { CallOptions, Client } from './client.js';
import {
  type Authorization,
  type Connection,
  type Integrations,
  type IntegrationTool,
  isToolkit,
} from './integrations.js';

interface Listing<Params, Item> {
  name: string;
  description: string;
  /** What the result calls the list. */
  field: string;
  params: Rules<Params>;
  item: Rule;
  keyOf(item: Item): string;
  read(params: Params, options: CallOptions): Promise<Item[]>;
}

const DEFAULT_PAGE = 100;
const PAGING = pagingRules(DEFAULT_PAGE, 1000);
const text = required(is.string);
const toolkit = about('The app, such as gmail', isToolkit);

/** The backend gives each list whole, so it is paged here, in the order of its keys. */
function listing<Params, Item>(list: Listing<Params, Item>): Operation {
  const { name, description, field, params, item, keyOf, read } = list;
  return operation({
    name,
    description,
    effect: 'read',
    input: schemaOf(name, { ...params, ...PAGING } as Rules<Params & Paging>),
    output: objectSchema({ [field]: required(is.arrayOf(item)), next: NEXT }),
    async handle(given, call) {
      const { after, limit = DEFAULT_PAGE } = given as Paging;
      const { items, next } = pageByKey(await read(given as Params, call), { after, limit }, keyOf);
      return { [field]: items, ...(next !== undefined && { next }) };
    },
  });
}

export function managedOperations(client: Client, integrations: Integrations): Operation[] {
  return [
    listing<object, string>({
      name: 'backend.models',
      description: 'List the models of the managed backend.',
      field: 'models',
      params: {},
      item: is.string,
      keyOf: String,
      read: (_, options) => client.models(options),
    }),
    listing<object, string>({
      name: 'integration.toolkits',
      description: 'List the apps that can be connected.',
      field: 'toolkits',
      params: {},
      item: is.string,
      keyOf: String,
      read: (_, options) => integrations.toolkits(options),
    }),
    listing<{ toolkit?: string }, Connection>({
      name: 'integration.connections',
      description: 'List the connected accounts.',
      field: 'connections',
      params: { toolkit },
      item: nested<Connection>('A connection', { id: text, toolkit: text, status: text }),
      keyOf: ({ id }) => id,
      read: async ({ toolkit }, options) =>
        (await integrations.connections(options)).filter((each) => !toolkit || each.toolkit === toolkit),
    }),
    listing<{ toolkit: string }, IntegrationTool>({
      name: 'integration.tools',
      description: `List an app's tools.`,
      field: 'tools',
      params: { toolkit: required(toolkit) },
      item: nested<IntegrationTool>('A tool', { name: text, description: text, parameters: required(is.object) }),
      keyOf: ({ name }) => name,
      read: ({ toolkit }, options) => integrations.tools(toolkit, options),
    }),
    operation({
      name: 'integration.authorize',
      description: `Begin to connect an account. Its owner gives their consent at the result's URL.`,
      effect: 'write',
      input: schemaOf<{ toolkit: string }>('integration.authorize', { toolkit: required(toolkit) }),
      output: objectSchema<Authorization>({ url: text, connectionId: is.string }),
      handle: ({ toolkit }, call) => integrations.authorize(toolkit, call),
    }),
  ];
}
