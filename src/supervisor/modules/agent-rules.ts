import { type ErrorCode, RookeryError } from '../../protocol/errors.js';
import { is, optionChecker, type Rule, rule } from '../../protocol/options.js';
import { SETTINGS_RULES } from '../agent-options.js';
import type { Module } from './module.js';

function needs(code: ErrorCode, message: string): Rule {
  return rule('anything', (value) => {
    if (value === false) return true;
    throw new RookeryError(code, message);
  });
}

export const BACKEND = `'backend: managed({ apiKey })' from 'rookery/managed' (in rookery.yaml, 'backend: { apiKey }')`;

/** Options that Rookery's own modules add. Without the module, an error that says what to load beats "unknown option". */
const NOT_LOADED: Record<string, Rule> = {
  memory: needs(
    'INVALID_OPTION',
    `'memory' needs its module. Give the runtime 'modules: [memory()]' from 'rookery/memory'.`,
  ),
  search: needs(
    'BACKEND_UNAVAILABLE',
    `'search' needs an engine. Give the runtime ${BACKEND}, or 'modules: [search({ engines })]' from 'rookery/search'.`,
  ),
  integrations: needs('BACKEND_UNAVAILABLE', `'integrations' are hosted. Give the runtime ${BACKEND}.`),
};

/** A module checks the value of its own option, when it prepares it. */
export function agentOptionRules(modules: readonly Module[]): Record<string, Rule> {
  const names = modules.flatMap(({ agentOptions = {} }) => Object.keys(agentOptions));
  return { ...NOT_LOADED, ...Object.fromEntries(names.map((name) => [name, is.anything])) };
}

export function agentChecks(modules: readonly Module[]) {
  const rules = { ...SETTINGS_RULES, ...agentOptionRules(modules) };
  return {
    agent: optionChecker('The agent', { id: is.anything, ...rules }),
    changes: optionChecker('agent.update', rules),
  };
}
