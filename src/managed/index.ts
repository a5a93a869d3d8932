import { nested, type Rule } from '../protocol/options.js';
import type { Integration } from './agent-tools.js';
import { type ManagedBackend, managed } from './backend.js';
import { DECLARATION_RULES, type ManagedDeclaration } from './options.js';

// This also brings the type of the agent option `search`, which the backend includes.
export type { SearchEngine } from '../search/index.js';
export type { CallOptions } from './client.js';
export type { Authorization, Connection, Integrations, IntegrationTool } from './integrations.js';
export type { ConnectionFor, ManagedOptions } from './options.js';
export { type Integration, type ManagedBackend, type ManagedDeclaration, managed };

declare module '../supervisor/modules/module.js' {
  interface ModuleOptions {
    /** The apps that the agent can act in. Their tools are all `write`, so it needs supervised or full access. */
    integrations?: readonly (string | Integration)[] | false | undefined;
  }
}

/** @internal */
export const declaration: Rule = nested('backend', DECLARATION_RULES);

export default function fromDeclaration(declared: ManagedDeclaration): ManagedBackend {
  return managed(declared);
}
