import { inherit } from '../environment.js';
import type { Jail } from './jail.js';

export const unjailed: Jail = async ({ warden, path, env }) => ({
  argv: warden.outside,
  env: { ...inherit('HOME', 'USER', 'LOGNAME', 'TMPDIR'), PATH: path, ...env },
});
