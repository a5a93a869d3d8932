import { LRUCache } from 'lru-cache';
import { RookeryError } from '../protocol/errors.js';
import { about, either, invalidOption, is, nested, optionChecker, required } from '../protocol/options.js';
import { abortable } from '../protocol/waits.js';
import type { AgentOption, Equip } from '../supervisor/modules/module.js';
import { type Tool, type ToolContext, tool } from '../supervisor/tools/tool.js';
import type { Client } from './client.js';
import { execute, type Integrations, type IntegrationTool, isToolkit } from './integrations.js';
import type { ConnectionFor } from './options.js';

/** A toolkit that an agent has, and the connection that its calls use. */
export interface Integration {
  toolkit: string;
  connection: string;
}

interface Wanted {
  toolkit: string;
  connection?: string;
}

const LISTING_TTL_MS = 600_000;
const TOOLKITS_KEPT = 256;
/** Tools that are bound to a connection are made again, with no request, once they have been dropped. */
const CONNECTIONS_KEPT = 128;
/** The backend checks the arguments. A pattern in one of its schemas could stall the main thread. */
const ANY_OBJECT = { type: 'object' };
/** The statuses of a connection that nobody has consented to. An expired one is still somebody's account. */
const NEVER_CONNECTED = /^(initiated|initializing|pending|failed)$/i;

const isIntegrations = is.arrayOf(
  either(
    isToolkit,
    nested<Integration>('integrations', { toolkit: required(isToolkit), connection: required(is.text) }),
  ),
);
const checkAgent = optionChecker('The agent', { integrations: isIntegrations });

function wantedIn(value: unknown): Wanted[] {
  checkAgent({ integrations: value });
  const wanted = (value as (string | Integration)[]).map((each) =>
    typeof each === 'string' ? { toolkit: each } : { ...each },
  );
  if (new Set(wanted.map(({ toolkit }) => toolkit)).size === wanted.length) return wanted;
  throw invalidOption('The agent', `'integrations' names a toolkit twice. An agent has one connection to each.`);
}

/** @internal The agent option `integrations`. */
export class IntegrationTools {
  readonly #client: Client;
  readonly #integrations: Integrations;
  readonly #connectionFor: ConnectionFor | undefined;
  /** Turns share one request. A list that has aged serves until a new one has come. */
  readonly #listings = new LRUCache<string, IntegrationTool[]>({
    max: TOOLKITS_KEPT,
    ttl: LISTING_TTL_MS,
    allowStale: true,
    noDeleteOnFetchRejection: true,
    fetchMethod: (toolkit, _, { signal }) => this.#integrations.tools(toolkit, { signal }),
  });
  readonly #bound = new LRUCache<string, { listing: IntegrationTool[]; tools: Tool[] }>({ max: CONNECTIONS_KEPT });

  readonly option: AgentOption = {
    schema: about('The apps that the agent can act in, such as gmail.', isIntegrations).schema,
    prepare: (value) => this.#equip(wantedIn(value)),
  };

  constructor(client: Client, integrations: Integrations, connectionFor: ConnectionFor | undefined) {
    this.#client = client;
    this.#integrations = integrations;
    this.#connectionFor = connectionFor;
  }

  /** Also ends the requests for lists, which outlive the turns that began them. */
  clear(): void {
    this.#listings.clear();
    this.#bound.clear();
  }

  #equip(wanted: Wanted[]): Equip {
    return async ({ isReadonly, signal }) => {
      if (isReadonly) return { tools: [] };
      const lists = await abortable(Promise.all(wanted.map((each) => this.#toolsOf(each))), signal);
      return { tools: lists.flat() };
    };
  }

  async #toolsOf(integration: Wanted): Promise<Tool[]> {
    const { toolkit, connection = '' } = integration;
    const listing = await this.#listings.forceFetch(toolkit);
    if (listing.length === 0) {
      this.#listings.delete(toolkit);
      throw new RookeryError(
        'BACKEND_FAILED',
        `The managed backend has no tools for '${toolkit}'. Check that name against backend.integrations.toolkits().`,
      );
    }
    const key = `${toolkit} ${connection}`;
    const bound = this.#bound.get(key);
    if (bound?.listing === listing) return bound.tools;
    const byName = new Map(listing.map((listed) => [listed.name, listed]));
    const tools = [...byName.values()].map((listed) => this.#bind(listed, integration));
    this.#bound.set(key, { listing, tools });
    return tools;
  }

  #bind(listed: IntegrationTool, { toolkit, connection }: Wanted): Tool {
    return tool({
      ...listed,
      input: ANY_OBJECT,
      effect: 'write',
      execute: async (input, call) => {
        const connectionId = connection ?? (await this.#choose(toolkit, call));
        return execute(this.#client, { tool: listed.name, arguments: input, connectionId }, call);
      },
    });
  }

  /** Nothing that the model wrote has a part in this, and the backend is never left to pick among accounts. */
  async #choose(toolkit: string, call: ToolContext): Promise<string | undefined> {
    const refused = (why: string) => new RookeryError('BACKEND_UNAVAILABLE', `The call was not made: ${why}.`);
    if (this.#connectionFor) {
      const chosen = await this.#connectionFor(toolkit, call);
      if (is.text.test(chosen)) return chosen;
      throw refused(`the host's 'connectionFor' gave no connection to ${toolkit}`);
    }
    const candidates = (await this.#integrations.connections(call)).filter(
      (each) => [toolkit, ''].includes(each.toolkit) && !NEVER_CONNECTED.test(each.status),
    );
    if (candidates.length <= 1) return candidates[0]?.id || undefined;
    throw refused(
      `the key has several connections to ${toolkit}. The host must name one, as integrations: [{ toolkit, connection }], or set 'connectionFor'`,
    );
  }
}
