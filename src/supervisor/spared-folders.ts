import { isWithin } from '../access/paths.js';
import { allPages } from '../protocol/paging.js';
import { warn } from '../protocol/warn.js';
import type { OpenWorkspace } from './workspace/open.js';

const COLLECTION = 'spared-folders';

/** Users' folders that lie inside the workspace, where a purge could reach them. They are stored, to outlast a restart. */
export class SparedFolders {
  readonly #workspace: OpenWorkspace;
  #stored: Promise<unknown> = Promise.resolve();

  constructor(workspace: OpenWorkspace) {
    this.#workspace = workspace;
  }

  note(actionDir: string | undefined): void {
    const { dir, store } = this.#workspace;
    if (!actionDir || !dir || !isWithin(dir, actionDir)) return;
    const storing = store
      .putRecord('', COLLECTION, actionDir, '')
      .catch((thrown) => warn(`${actionDir} could not be noted`, thrown));
    this.#stored = this.#stored.then(() => storing);
  }

  async list(): Promise<string[]> {
    const { dir, store } = this.#workspace;
    if (!dir) return [];
    await this.#stored;
    const found = await allPages({}, async (page) =>
      (await store.listRecords('', COLLECTION, page)).map(({ key }) => ({ id: key })),
    );
    return found.map(({ id }) => id);
  }
}
