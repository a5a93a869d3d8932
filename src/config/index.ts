import type { RuntimeOptions } from '../index.js';
import { invalidOption, is } from '../protocol/options.js';
import { Config } from './config.js';
import { fleetOf } from './fleet.js';

/** Reads a `rookery.yaml` into options for `Runtime.start`, which then registers the file's agents. */
export async function loadConfig(file: string): Promise<RuntimeOptions> {
  if (!is.text.test(file)) throw invalidOption('loadConfig', `it takes a file's path.`);
  return fleetOf(await Config.read(file));
}
