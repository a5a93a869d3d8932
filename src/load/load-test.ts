import { type LoadOptions, settingsOf } from './options.js';
import type { LoadReport } from './report.js';
import { Rig } from './rig.js';

/** Sends agent traffic to an endpoint, and reports what it did. Requests that fail are counted, and not thrown. */
export async function loadTest(options: LoadOptions): Promise<LoadReport> {
  const settings = settingsOf(options);
  await using rig = await Rig.start(settings);
  return await rig.test(settings);
}
