import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import readNote from './module-tool.ts';

const server = new McpServer({ name: 'notes', version: '1.0.0' });
server.registerTool('read', { description: 'Reads the note.', annotations: { readOnlyHint: true } }, () => ({
  content: [{ type: 'text', text: readNote() }],
}));
await server.connect(new StdioServerTransport());
