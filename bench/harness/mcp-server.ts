import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import readNote from './module-tool.ts';

const server = new McpServer({ name: 'notes', version: '1.0.0' });
server.registerTool('read', { description: 'Reads the note.', annotations: { readOnlyHint: true } }, () => ({
  content: [{ type: 'text', text: readNote() }],
}));
await server.connect(new StdioServerTransport());
