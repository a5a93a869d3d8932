import { asRookeryError } from '../../protocol/errors.js';
import { is, isObject } from '../../protocol/options.js';
import type { Domain } from '../agent-options.js';
import { isTool } from '../tools/tool.js';
import type { EquipContext, Module, ModuleHost, Supply } from './module.js';

/** What a module's option adds to one agent. */
export interface Addition {
  readonly option: string;
  readonly value: unknown;
  readonly domain: Domain | undefined;
  equip(turn: EquipContext): Promise<Supply>;
}

interface Owner {
  readonly module: Module;
  readonly host: ModuleHost;
  /** Set once the module has begun to stop. */
  readonly stopped?: Promise<void>;
}

/** `agent.update` prepares a value again, and a change made to it meanwhile must give the agent nothing. Code is not copied. */
function copyOfData(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOfData);
  const isData = isObject(value) && value.constructor === Object && !Object.values(value).some(is.function.test);
  if (!isData) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, copyOfData(inner)]));
}

export function additionOf(owner: Owner, option: string, value: unknown): Addition {
  const { name, agentOptions } = owner.module;
  const declared = agentOptions?.[option] as NonNullable<typeof agentOptions>[string];
  let equip: ReturnType<typeof declared.prepare>;
  try {
    equip = declared.prepare(value, owner.host);
  } catch (thrown) {
    throw asRookeryError(thrown, 'INVALID_OPTION', `The agent: '${option}' was refused`);
  }
  return {
    option,
    value: copyOfData(value),
    domain: declared.domain,
    async equip(turn) {
      try {
        if (owner.stopped) throw new Error('it has been stopped');
        const supply = await equip(turn);
        if (!is.arrayOf(isTool).test(supply?.tools)) throw new Error(`it must give 'tools' that tool() made`);
        return supply;
      } catch (thrown) {
        throw asRookeryError(thrown, 'MODULE_FAILED', `Module '${name}' could not supply '${option}'`);
      }
    },
  };
}
