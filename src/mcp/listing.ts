import type { Result } from '@modelcontextprotocol/client';
import { inMiB, LIMITS } from '../protocol/limits.js';
import { isObject } from '../protocol/options.js';
import type { ListedTool } from './catalog.js';
import { Fault } from './faults.js';
import type { Secrets } from './secrets.js';

const MAX_PAGES = 1000;

/** Nothing for a tool with no name, or one that runs only as a task, which a plain call cannot start. */
function toListed(tool: unknown): ListedTool | undefined {
  if (!isObject(tool) || typeof tool.name !== 'string' || tool.name === '') return undefined;
  const { name, description, inputSchema, annotations, execution } = tool;
  if (isObject(execution) && execution.taskSupport === 'required') return undefined;
  return {
    name,
    description: typeof description === 'string' ? description : '',
    input: { type: 'object', ...(isObject(inputSchema) && inputSchema) },
    isReadOnly: isObject(annotations) && annotations.readOnlyHint === true,
  };
}

/** Reads every page of a server's tools. One that cannot be used is left out, and costs the others nothing. */
export async function readListing(
  secrets: Secrets,
  readPage: (params: { cursor?: string }) => Promise<Result>,
): Promise<ListedTool[]> {
  const listed: ListedTool[] = [];
  let params = {};
  let size = 0;
  for (let page = 0; page < MAX_PAGES; page++) {
    const { tools, nextCursor } = await readPage(params);
    if (!Array.isArray(tools)) throw new Fault('its answer to tools/list has no list of tools');
    const json = JSON.stringify(tools.flatMap((tool) => toListed(tool) ?? []));
    size += json.length;
    if (size > LIMITS.frameBytes) throw new Fault(`its list of tools is over ${inMiB(LIMITS.frameBytes)}`);
    const masked = JSON.parse(json, (_, value) => (typeof value === 'string' ? secrets.hideCredentials(value) : value));
    for (const tool of masked) listed.push(tool);
    if (!nextCursor) return listed;
    params = { cursor: nextCursor };
  }
  throw new Fault(`its list of tools has over ${MAX_PAGES} pages`);
}
