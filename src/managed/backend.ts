import { search } from '../search/module.js';
import type { Module } from '../supervisor/modules/module.js';
import type { Provider } from '../supervisor/providers/provider.js';
import { IntegrationTools } from './agent-tools.js';
import { type CallOptions, Client } from './client.js';
import { type Integrations, integrationsOf } from './integrations.js';
import { managedOperations } from './operations.js';
import { type ManagedOptions, managedSettings } from './options.js';
import { managedEngine } from './search-engine.js';

/** The module of the managed backend. It holds no key that can be reached from it, so it is safe to log. */
export interface ManagedBackend extends Module {
  /** Managed inference. Any agent can be given it. */
  readonly provider: Provider;
  readonly integrations: Integrations;
  /** What the backend has said that searches and integration calls cost, since this was made. */
  readonly costUsd: number;
  /** The ids of the models that `model` can name. */
  models(options?: CallOptions): Promise<string[]>;
}

/** A module's own properties must all be in the contract, so what it offers the host is on its prototype. */
class Backend implements ManagedBackend {
  readonly name = 'managed';
  readonly includes = [search()];
  readonly provider: Provider;
  readonly engines: Module['engines'];
  readonly agentOptions: Module['agentOptions'];
  readonly operations: Module['operations'];
  readonly #client: Client;
  readonly #integrations: Integrations;
  readonly #tools: IntegrationTools;

  constructor(options: ManagedOptions) {
    const settings = managedSettings(options);
    const client = new Client(settings);
    const integrations = integrationsOf(client);
    this.#client = client;
    this.#integrations = integrations;
    this.#tools = new IntegrationTools(client, integrations, settings.connectionFor);
    this.provider = settings.provider;
    this.engines = { search: { managed: managedEngine(client, settings.searchRoute) } };
    this.agentOptions = { integrations: this.#tools.option };
    this.operations = managedOperations(client, integrations);
  }

  get integrations(): Integrations {
    return this.#integrations;
  }

  get costUsd(): number {
    return this.#client.costUsd;
  }

  models(options: CallOptions = {}): Promise<string[]> {
    return this.#client.models(options);
  }

  stop(): void {
    this.#tools.clear();
  }
}

/** Inference, web search and app integrations for one key. Nothing is sent until one of them is used. */
export function managed(options: ManagedOptions = {}): ManagedBackend {
  return new Backend(options);
}
