export type { ClusterAgent, Told } from './client/agent.js';
export type { ClusterApprovals } from './client/approvals.js';
export { Cluster, type ClusterStats, type TurnScope } from './client/cluster.js';
export type { ClusterOptions } from './client/options.js';
export type { ClusterTurn } from './client/turn.js';
export { clusterLimits, type LimitsOptions } from './limits/module.js';
export { clusterNode, type NodeOptions } from './node/module.js';
export type { QueueOptions } from './options.js';
