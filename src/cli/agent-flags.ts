import { statSync } from 'node:fs';
import { Access, type AgentSettings, type Tier } from '../index.js';
import { badUsage } from './exit.js';

export interface AgentFlags {
  system?: string;
  dir?: string;
  access?: Tier;
}

/** The agent that the command line describes. */
export function agentOf({ system, dir, access }: AgentFlags): AgentSettings {
  if (dir !== undefined && !statSync(dir, { throwIfNoEntry: false })?.isDirectory()) {
    throw badUsage(`--dir must name a folder, and ${dir} is not one.`);
  }
  return { systemPrompt: system, actionDir: dir, access: access && Access[access]() };
}
