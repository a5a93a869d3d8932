import { messageOf, RookeryError } from '../protocol/errors.js';
import type { JsonSchema } from '../protocol/model.js';
import { invalidOption, rule } from '../protocol/options.js';
import { clip, toText } from '../protocol/text.js';
import { labelIn, objectIn, stringIn } from '../provider/json.js';
import { type CallOptions, type Client, listOf, malformed } from './client.js';

/** An account at an app, which the key may act in. */
export interface Connection {
  id: string;
  toolkit: string;
  /** As the backend gives it, such as `ACTIVE`. */
  status: string;
}

export interface Authorization {
  /** Where the account's owner gives their consent. */
  url: string;
  /** The id that the connection has once they do. */
  connectionId: string | undefined;
}

export interface IntegrationTool {
  name: string;
  description: string;
  parameters: JsonSchema;
}

/** The host's view of the apps that agents can act in. Each call asks the backend. */
export interface Integrations {
  /** The names of the apps that can be connected. */
  toolkits(options?: CallOptions): Promise<string[]>;
  connections(options?: CallOptions): Promise<Connection[]>;
  tools(toolkit: string, options?: CallOptions): Promise<IntegrationTool[]>;
  /** Begins a new connection. */
  authorize(toolkit: string, options?: CallOptions): Promise<Authorization>;
}

const TOOLKIT = /^[a-z\d_][a-z\d_-]{0,63}$/;
const MAX_ERROR_LENGTH = 4000;

/** @internal */
export const isToolkit = rule(
  `a toolkit's name in lower case, such as 'gmail'`,
  (name) => typeof name === 'string' && TOOLKIT.test(name),
  { type: 'string', pattern: TOOLKIT.source },
);

function checked(where: string, toolkit: string): string {
  if (isToolkit.test(toolkit)) return toolkit;
  throw invalidOption(where, `'toolkit' must be ${isToolkit.expected}.`);
}

/** A toolkit is given by its name, or as an object that has it. */
function toolkitIn(value: unknown): string {
  const { slug, name } = objectIn(value);
  return stringIn(slug ?? name ?? value).toLowerCase();
}

/** @internal */
export function integrationsOf(client: Client): Integrations {
  return {
    async toolkits(options = {}) {
      const payload = await client.call('/composio/toolkits', undefined, options);
      return listOf(payload, 'toolkits').flatMap((toolkit) => toolkitIn(toolkit) || []);
    },

    async connections(options = {}) {
      const payload = await client.call('/composio/connections', undefined, options);
      // Nothing else of a connection is passed on, since it may hold the account's tokens.
      return listOf(payload, 'connections')
        .map(objectIn)
        .map(({ id, connectionId, toolkit, status }) => ({
          id: labelIn(id ?? connectionId),
          toolkit: toolkitIn(toolkit),
          status: stringIn(status),
        }));
    },

    async tools(toolkit, options = {}) {
      const route = `/composio/tools?toolkit=${checked('integrations.tools', toolkit)}`;
      return listOf(await client.call(route, undefined, options), 'tools')
        .map((listed) => objectIn(objectIn(listed).function ?? listed))
        .filter(({ name }) => stringIn(name).trim() !== '')
        .map(({ name, description, parameters }) => ({
          name: stringIn(name),
          description: stringIn(description),
          parameters: { type: 'object', ...objectIn(parameters) },
        }));
    },

    async authorize(toolkit, options = {}) {
      const body = { toolkit: checked('integrations.authorize', toolkit) };
      const { connectUrl, redirectUrl, connectionId } = objectIn(
        await client.call('/composio/authorize', body, options),
      );
      const url = stringIn(connectUrl || redirectUrl);
      if (!/^https?:\/\//i.test(url)) throw malformed('a web address to connect at');
      return { url, connectionId: labelIn(connectionId) || undefined };
    },
  };
}

/** Unless the backend itself said no, the call may have been carried out. */
function inDoubt(thrown: unknown): unknown {
  const { code, status = 500 } = thrown as RookeryError;
  if (status < 500 || !(thrown instanceof RookeryError)) return thrown;
  return new RookeryError(code, `${messageOf(thrown)} Its outcome is unknown: check before you call it again.`);
}

/** @internal Runs a tool, once, and gives its result. */
export async function execute(
  client: Client,
  request: { tool: string; arguments: unknown; connectionId: string | undefined },
  options: CallOptions,
): Promise<unknown> {
  const payload = await client.call('/composio/execute', request, options).catch((thrown) => {
    throw inDoubt(thrown);
  });
  if (payload === undefined) throw inDoubt(malformed('a result'));
  const { data = payload, successful, error } = objectIn(payload);
  if (successful ?? !error) return data ?? undefined;
  throw new RookeryError('BACKEND_FAILED', `${request.tool} failed: ${clip(toText(error || data), MAX_ERROR_LENGTH)}`);
}
