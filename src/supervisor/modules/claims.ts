import { invalidOption } from '../../protocol/options.js';
import { SETTINGS_RULES } from '../agent-options.js';
import type { Module } from './module.js';

/** Everything that a module offers under a name, which no other may offer too. */
function claimsOf({ name, tools = [], agentOptions = {}, engines = {}, operations = [] }: Module): string[] {
  return [
    `the name '${name}'`,
    ...tools.map((tool) => `a tool '${tool.name}'`),
    ...Object.keys(agentOptions).map((option) => `an agent option '${option}'`),
    ...Object.entries(engines).flatMap(([kind, named]) => Object.keys(named).map((key) => `a ${kind} engine '${key}'`)),
    ...operations.map((operation) => `an operation '${operation.name}'`),
  ];
}

export function checkApart(modules: readonly Module[]): void {
  const owners = new Map(
    ['id', ...Object.keys(SETTINGS_RULES)].map((name) => [`an agent option '${name}'`, 'Rookery']),
  );
  for (const module of modules) {
    for (const claim of claimsOf(module)) {
      const owner = owners.get(claim);
      if (owner) throw invalidOption(`Module '${module.name}'`, `it has ${claim}, and so has ${owner}.`);
      owners.set(claim, `module '${module.name}'`);
    }
  }
}
