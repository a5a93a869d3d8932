export interface SubjectOptions {
  baseUrl: string;
  /** The most turns that will be open at once. */
  concurrency: number;
}

/** One framework, used as its docs advise. The caller holds on to each `Agent` and `Conversation`. */
export interface Subject<Agent = unknown, Conversation = unknown> {
  createAgent(id: string, prompt: string): Agent;
  /** Runs the first turn of a new conversation, streams its text, and keeps it in the framework's usual way. */
  turn(agent: Agent, message: string, onText: (delta: string) => void): Promise<Conversation>;
  /** Reads the last reply back from wherever the conversation is kept. */
  storedReply(agent: Agent, conversation: Conversation): Promise<unknown>;
  close?(): Promise<void>;
}

/** Each subject's file in this folder, and the package whose version is reported. */
export const SUBJECTS = {
  rookery: 'rookery',
  pi: '@earendil-works/pi-agent-core',
  'openai-agents': '@openai/agents',
  ai: 'ai',
  langgraph: '@langchain/langgraph',
  mastra: '@mastra/core',
};

export type SubjectName = keyof typeof SUBJECTS;

/** A process loads only the subject that it measures. */
export async function startSubject(name: SubjectName, options: SubjectOptions): Promise<Subject> {
  const module: { start(options: SubjectOptions): Subject | Promise<Subject> } = await import(`./${name}.ts`);
  return module.start(options);
}
