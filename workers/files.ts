export * from '../src/tools/files/tasks/index.js';
