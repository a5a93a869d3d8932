import { Runtime } from 'rookery';
import { provider, stopModel } from './model.js';

const runtime = await Runtime.start({ provider });
const writer = runtime.agent({ id: 'writer', systemPrompt: 'You write release notes in one sentence.' });
const editor = runtime.agent({ id: 'editor', systemPrompt: 'You make a sentence shorter and plainer.' });

const draft = await writer.run('Exports now resume after a crash.');
const edited = await editor.run(draft.reply);
console.log(`writer: ${draft.reply}\neditor: ${edited.reply}`);

await runtime.close();
await stopModel();
