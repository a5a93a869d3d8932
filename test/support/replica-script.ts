/** Answers a message that starts with `pay` after a call of that tool, and any other at once. */
export function paying({ lastUserText, body }) {
  const isDue = lastUserText.startsWith('pay') && body.messages.at(-1).role === 'user';
  return isDue ? { toolCalls: [{ name: 'pay', input: { what: lastUserText } }] } : `re: ${lastUserText}`;
}

export function outline(messages) {
  return messages.map(({ content, toolCalls }) => (toolCalls ? 'call' : content));
}
