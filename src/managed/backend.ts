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

/** Inference, web search and app integrations for one key. Nothing is sent until one of them is used. */
export function managed(options: ManagedOptions = {}): ManagedBackend {
  const settings = managedSettings(options);
  const client = new Client(settings);
  const integrations = integrationsOf(client);
  const tools = new IntegrationTools(client, integrations, settings.connectionFor);
  const module: Module = {
    name: 'managed',
    includes: [search()],
    provider: settings.provider,
    engines: { search: { managed: managedEngine(client, settings.searchRoute) } },
    agentOptions: { integrations: tools.option },
    operations: managedOperations(client, integrations),
    stop: () => tools.clear(),
  };
  // The runtime refuses a module with keys that it does not know, and it does not see these.
  return Object.defineProperties(module, {
    integrations: { value: integrations },
    costUsd: { get: () => client.costUsd },
    models: { value: (call: CallOptions = {}) => client.models(call) },
  }) as ManagedBackend;
}
