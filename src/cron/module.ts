import { invalidOption } from '../protocol/options.js';
import type { Module } from '../supervisor/modules/module.js';
import { cronOperations } from './operations.js';
import { type CronOptions, cronSettings } from './options.js';
import { cronStopped } from './runner.js';
import { CronService, type Jobs } from './service.js';

/** A module, and its jobs. With `isOneShot`, they can be read, changed and run by hand, but none fires. */
export function cronParts(options: CronOptions, isOneShot: boolean): { module: Module; jobs: Jobs } {
  const settings = cronSettings(options);
  let current: { service: CronService; started: Promise<void> } | undefined;
  /** A start that was refused is followed by a `stop`, which must leave the other runtime's jobs running. */
  let refusedStarts = 0;

  async function service(): Promise<CronService> {
    await current?.started;
    if (!current) throw cronStopped();
    return current.service;
  }

  const jobs: Jobs = {
    set: async (job) => (await service()).set(job),
    list: async (page) => (await service()).list(page),
    remove: async (name) => (await service()).remove(name),
    run: async (name, how) => (await service()).run(name, how),
    history: async (name) => (await service()).history(name),
  };
  const module: Module = {
    name: 'cron',
    operations: cronOperations(jobs),
    start(host) {
      if (current) {
        refusedStarts++;
        throw invalidOption('cron', 'this module is running on another runtime. Call cron() for each.');
      }
      const starting = new CronService(host, settings);
      current = { service: starting, started: starting.start(isOneShot) };
      return current.started;
    },
    purge: async (agentId) => (await service()).purge(agentId),
    async stop() {
      if (refusedStarts > 0) return void refusedStarts--;
      await current?.service.stop();
      current = undefined;
    },
  };
  return { module, jobs };
}
