export type { Offer } from '../operations/agent-spec.js';
export { fleetOperations } from '../operations/fleet-operations.js';
export { createApp } from './app.js';
export type { AppOptions, ServeOptions } from './options.js';
export { type Server, serve } from './serve.js';
