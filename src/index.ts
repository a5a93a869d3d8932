export { Access, type SupervisedOptions, type Tier } from './access/access.js';
export {
  type McpHeaders,
  type McpHttpOptions,
  type McpOptions,
  McpServer,
  type McpStdioOptions,
} from './mcp/server.js';
export type { Deadlines } from './protocol/endpoint.js';
export { type ErrorCode, RookeryError } from './protocol/errors.js';
export type {
  AssistantMessage,
  ImagePart,
  Message,
  TextPart,
  ToolCall,
  ToolMessage,
  UserMessage,
} from './protocol/message.js';
export type { FinishReason, JsonSchema, ModelRequest, ToolChoice } from './protocol/model.js';
export type { ListOptions } from './protocol/paging.js';
export type { Page, SessionInfo, Store, TranscriptSlice } from './protocol/store.js';
export type { Effect } from './protocol/tool.js';
export type { Step } from './protocol/turn.js';
export type { Price, Usage } from './protocol/usage.js';
export type { Agent, AgentInfo } from './supervisor/agent.js';
export type { AgentOptions, AgentSettings, Domain, SubagentOptions, ToolGroup } from './supervisor/agent-options.js';
export type { AppendedMessage } from './supervisor/appended-message.js';
export type { Approval, Decision, OnApproval } from './supervisor/approvals/approval.js';
export type { Approvals } from './supervisor/approvals/approvals.js';
export type { AuditEntry } from './supervisor/approvals/audit.js';
export type { ImageDataPart, MessageInput } from './supervisor/content.js';
export type { EventBus, RuntimeEvents, TurnEnded, TurnInfo } from './supervisor/event-bus.js';
export { Harness, type HarnessOptions } from './supervisor/harness.js';
export type {
  AgentOption,
  Equip,
  EquipContext,
  Module,
  ModuleContext,
  ModuleHost,
  ModuleOptions,
  Supply,
} from './supervisor/modules/module.js';
export {
  type Operation,
  type OperationCall,
  type OperationOptions,
  operation,
} from './supervisor/modules/operation.js';
export type { CustomReply, Generate, GenerateContext } from './supervisor/providers/custom-model.js';
export type { ApiKey } from './supervisor/providers/keyring.js';
export { Provider } from './supervisor/providers/provider.js';
export type { AzureOptions, CustomOptions, ProviderOptions } from './supervisor/providers/provider-options.js';
export type { BrowserEvent } from './supervisor/response/browser-event.js';
export type { ResponseOptions } from './supervisor/response/options.js';
export type { Retention } from './supervisor/retention.js';
export { type CloseOptions, type RemoveOptions, Runtime } from './supervisor/runtime.js';
export type { RuntimeOptions } from './supervisor/runtime-options.js';
export type { MessagesOptions, Sessions } from './supervisor/sessions.js';
export type { Stats } from './supervisor/stats.js';
export type { TelemetryOptions } from './supervisor/telemetry-options.js';
export type { Schema } from './supervisor/tools/schema.js';
export { type CallSite, type Tool, type ToolContext, type ToolOptions, tool } from './supervisor/tools/tool.js';
export type { Amount, Budget } from './supervisor/traffic/budget.js';
export type { RateLimit } from './supervisor/traffic/lane.js';
export type {
  ClaimedBudget,
  Hold,
  Pass,
  SharedClaim,
  SharedLimits,
  Sharing,
  Shortfall,
} from './supervisor/traffic/shared-limits.js';
export type { Turn } from './supervisor/turn.js';
export type { Origin, Outcome, TurnEvent, TurnOptions } from './supervisor/turn-options.js';
export { Workspace } from './supervisor/workspace/workspace.js';
export type { JailOptions } from './tools/shell/options.js';
export type { WebOptions } from './tools/web/options.js';
