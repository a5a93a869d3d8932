import { availableParallelism } from 'node:os';
import { TaskPool } from '../task-pool.js';
import type * as tasks from './tasks/index.js';

/** All of a runtime's file work runs here, so that none of it holds up the host's event loop or its thread pool. */
export class FileThreads extends TaskPool<typeof tasks> {
  constructor() {
    super('files', availableParallelism() > 2 ? 4 : 2, 'Use a simpler pattern, or a smaller file or folder.');
  }
}
