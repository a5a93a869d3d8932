import { stripVTControlCharacters } from 'node:util';
import { ProtocolError, type Result } from '@modelcontextprotocol/client';
import { messageOf, RookeryError } from '../protocol/errors.js';
import { isObject } from '../protocol/options.js';
import { clip } from '../protocol/text.js';
import { Fault, Refused, TooLarge } from './faults.js';
import type { Secrets } from './secrets.js';
import type { McpServer } from './server.js';

const MAX_REASON = 2000;
const MAX_LOG = 2000;

function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/[^\P{Cc}\n\t]/gu, '')
    .trim()
    .toWellFormed();
}

/** The thrown value itself is never kept as a cause: it may hold arguments or headers. */
function reasonOf(thrown: unknown, secrets: Secrets): string {
  const text = thrown instanceof ProtocolError ? `MCP error ${thrown.code}: ${thrown.message}` : messageOf(thrown);
  // A transport has already masked what it quotes.
  return clip(printable(thrown instanceof Fault ? text : secrets.hideAll(text)), MAX_REASON).replace(/\.$/, '');
}

/** For the host, whose turn fails. */
export function unavailable(
  { name, transport, target }: McpServer,
  attempt: 'start' | 'list its tools',
  thrown: unknown,
  secrets: Secrets,
  log = '',
): RookeryError {
  const failed = attempt === 'start' && transport === 'http' ? 'be connected to' : attempt;
  const tail = printable(secrets.hideAll(log).slice(-MAX_LOG));
  const options = transport === 'http' ? "'url' and 'headers'" : "'command', 'args', 'env' and 'cwd'";
  return new RookeryError(
    'MCP_FAILED',
    `The MCP server '${name}' (${target}) could not ${failed}: ${reasonOf(thrown, secrets)}. Check its ${options}.${
      tail && ` Its stderr ends:\n${tail}`
    }`,
    { status: thrown instanceof Fault ? thrown.status : undefined },
  );
}

/** For the model, which must know whether the call can be made again. */
export function callFailure({ name }: McpServer, thrown: unknown, secrets: Secrets): RookeryError {
  if (thrown instanceof RookeryError) return thrown;
  const failure = `The call to the MCP server '${name}' failed: ${reasonOf(thrown, secrets)}.`;
  return new RookeryError('MCP_FAILED', failure + outcomeOf(thrown));
}

function outcomeOf(thrown: unknown): string {
  if (thrown instanceof Refused) return ' The tool did not run.';
  if (thrown instanceof TooLarge) return ' The tool ran. Ask for less at a time.';
  return thrown instanceof Fault ? ' The tool may or may not have run, and the call was not sent again.' : '';
}

function note(kind: string, details: unknown[]): string {
  const shown = details
    .filter((detail) => typeof detail === 'string' && detail !== '')
    .map((detail) => (detail as string).replace(/^(data:[^,]*),.*/s, '$1'));
  return `[${kind}${shown.length > 0 ? ': ' : ''}${shown.join(', ')}]`;
}

function sizeOf(base64: unknown): string | undefined {
  return typeof base64 === 'string' ? `${Buffer.byteLength(base64, 'base64')} bytes` : undefined;
}

function partText(part: unknown): string {
  const { type, text, mimeType, data, resource, uri, name, description } = isObject(part) ? part : ({} as Result);
  if (type === 'text' && typeof text === 'string') return text;
  if (type === 'image') return note('Image, not shown', [mimeType, sizeOf(data)]);
  if (type === 'audio') return note('Audio, not shown', [mimeType, sizeOf(data)]);
  if (type === 'resource_link') return note('Link to a resource', [uri, name, mimeType, description]);
  if (type !== 'resource' || !isObject(resource)) return note('Content of an unknown kind, not shown', [type]);
  if (typeof resource.text === 'string') return `${note('Resource', [resource.uri])}\n${resource.text}`;
  return note('Binary resource, not shown', [resource.uri, resource.mimeType, sizeOf(resource.blob)]);
}

/** A tool's result as the model reads it. What is not text is named, and its bytes are left out. */
export function resultText({ maxResultLength }: McpServer, result: Result, secrets: Secrets): string {
  const { content, structuredContent } = result;
  const parts = Array.isArray(content) ? content.map(partText).join('\n') : '';
  // A server that sends both repeats itself, base64 and all.
  const text = secrets.hideCredentials(parts || JSON.stringify(structuredContent) || '[No content.]');
  return text.length > maxResultLength
    ? `${clip(text, maxResultLength)} Ask for less at a time to see the rest.`
    : text;
}
