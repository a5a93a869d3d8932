// The client that the conformance suite drives: an agent whose model calls every tool once.
import { Access, McpServer, Provider, Runtime } from 'rookery';

const provider = Provider.custom({
  model: 'caller',
  generate: ({ messages, tools = [] }) =>
    tools.length > 0 && messages.at(-1).role === 'user'
      ? { toolCalls: tools.map(({ name }) => ({ name, input: { a: 2, b: 3 } })) }
      : { text: JSON.stringify(messages.filter(({ role }) => role === 'tool').map(({ content }) => content)) },
});
const runtime = await Runtime.start({ provider, workers: 1 });
const mcp = [McpServer.http({ name: 'suite', url: process.argv.at(-1) })];
const { reply } = await runtime.agent({ id: 'client', access: Access.full(), mcp }).run('Go.');
await runtime.close();
console.log(reply);
if (reply.includes('Error:')) process.exitCode = 1;
