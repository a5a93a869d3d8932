import type { Agent, Runtime, TurnEnded } from '../index.js';
import { count } from '../protocol/figures.js';
import { ChatPage } from './chat-page.js';
import { Conversation, sessionKey } from './conversation.js';
import { FleetPage } from './fleet-page.js';
import { FleetWatch } from './fleet-watch.js';
import type { Page } from './page.js';
import { PickerPage } from './picker-page.js';
import type { Screen, View } from './screen.js';
import { dim, filled, listed, sized, span, styled, wrap } from './text.js';
import { parseKey } from './toolkit.js';

const MIN_WIDTH = 24;
const MIN_HEIGHT = 8;

/** The frame around the pages, and the keys that move between them. */
export class App implements View, AsyncDisposable {
  readonly #runtime: Runtime;
  readonly #screen: Screen;
  readonly #fleet: FleetWatch;
  /** By session: the one that is shown, and those with a turn or a draft. The rest are read again from the store. */
  readonly #chats = new Map<string, ChatPage>();
  #chat: ChatPage;
  #page: Page;

  constructor(runtime: Runtime, screen: Screen, first: Conversation) {
    this.#runtime = runtime;
    this.#screen = screen;
    this.#fleet = new FleetWatch(runtime, screen.redraw, (turn) => this.#catchUpWith(turn));
    this.#page = this.#chat = this.#chatFor(first);
  }

  render(width: number, height: number): string[] {
    if (width < MIN_WIDTH || height < MIN_HEIGHT) {
      this.#chat.hide();
      return wrap(`Too small: this needs ${MIN_WIDTH}x${MIN_HEIGHT}.`, width);
    }
    const body = filled(this.#page.render(width, height - 2), height - 2);
    return [this.#titleBar(width), ...body, dim(`  ${listed(this.#page.hints, width - 2)}`)];
  }

  press(key: string): void {
    const name = parseKey(key);
    const isChatting = this.#page === this.#chat;
    if (!isChatting && (name === 'escape' || name === 'ctrl+c')) this.#show(this.#chat);
    else if (name === 'ctrl+c') this.#chat.clearDraft() || this.#screen.close();
    else if (name === 'ctrl+g') this.#pickAgent();
    else if (name === 'ctrl+s') this.#pickSession();
    else if (name === 'ctrl+n') this.#open(this.#chat.conversation.agent);
    else if (name === 'ctrl+f') this.#show(this.#page instanceof FleetPage ? this.#chat : this.#fleetPage());
    else if (name === 'ctrl+l') this.#screen.repaint();
    else this.#page.press(key);
  }

  paste(text: string): void {
    this.#page.paste(text);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#fleet[Symbol.dispose]();
    await Promise.all(Array.from(this.#chats.values(), ({ conversation }) => conversation.close()));
  }

  #titleBar(width: number): string {
    const { approvalCount, stats } = this.#fleet;
    const isHere = this.#page === this.#chat && this.#fleet.firstApprovalIn(this.#chat.conversation.key);
    const isAlert = approvalCount > (isHere ? 1 : 0);
    let note = stats.activeTurns > 0 ? ` ${count(stats.activeTurns)} running ` : '';
    if (isAlert) note = ` ${count(approvalCount)} to approve ^F `;
    const room = Math.max(0, width - note.length);
    const title = sized(` ${listed(this.#page.title, room - 1)}`, room);
    return styled('inverse', title) + styled(isAlert ? ['inverse', 'yellow'] : 'inverse', note);
  }

  #show(page: Page): void {
    this.#chat.hide();
    this.#page = page;
    this.#screen.redraw();
  }

  #chatFor(conversation: Conversation): ChatPage {
    const chat = new ChatPage(conversation, this.#fleet);
    this.#chats.set(conversation.key, chat);
    return chat;
  }

  /** With no session, a new one. */
  #open(agent: Agent, sessionId?: string): void {
    for (const [key, chat] of this.#chats) if (!chat.isInUse) this.#chats.delete(key);
    const kept = sessionId === undefined ? undefined : this.#chats.get(sessionKey({ agentId: agent.id, sessionId }));
    // One that is kept may be of a removed agent that had the same id.
    const isCurrent = kept?.conversation.agent === agent;
    this.#chat = isCurrent ? kept : this.#chatFor(new Conversation(agent, sessionId, this.#screen.redraw));
    this.#show(this.#chat);
  }

  #openById(agentId: string, sessionId?: string): void {
    const agent = this.#runtime.getAgent(agentId);
    if (agent) this.#open(agent, sessionId);
    else this.#runtime.loadAgent(agentId).then((loaded) => this.#open(loaded, sessionId), this.#report);
  }

  readonly #report = (thrown: unknown): void => {
    this.#chat.conversation.report(thrown);
    this.#show(this.#chat);
  };

  #fleetPage(): Page {
    return new FleetPage(this.#fleet, ({ agentId, sessionId }) => this.#openById(agentId, sessionId));
  }

  #pickAgent(): void {
    const picker = new PickerPage({
      title: 'Agents',
      unlisted: 'load it',
      detailOf: (id) => this.#fleet.traitsOf(id).join(' · '),
      choose: (id) => this.#openById(id),
    });
    picker.list(Array.from(this.#runtime.agents(), ({ id }) => id));
    this.#show(picker);
  }

  #pickSession(): void {
    const { agent } = this.#chat.conversation;
    const updatedAt = new Map<string, number>();
    const picker = new PickerPage({
      title: `Sessions of ${agent.id}`,
      unlisted: 'start it',
      detailOf: (id) => {
        const at = updatedAt.get(id) ?? Infinity;
        return at === Infinity ? 'in use' : `${span(Date.now() - at)} ago`;
      },
      choose: (id) => this.#open(agent, id),
    });
    this.#show(picker);
    agent.sessions.list().then((sessions) => {
      // A session is not stored until its first turn commits.
      for (const { conversation, isInUse } of this.#chats.values()) {
        if (isInUse && conversation.agent === agent) updatedAt.set(conversation.sessionId, Infinity);
      }
      for (const session of sessions.sort((a, b) => b.updatedAt - a.updatedAt)) {
        if (!updatedAt.has(session.id)) updatedAt.set(session.id, session.updatedAt);
      }
      picker.list([...updatedAt.keys()]);
      this.#screen.redraw();
    }, this.#report);
  }

  /** A turn that someone else sent to an open session shows once it is stored. */
  #catchUpWith(turn: TurnEnded): void {
    const conversation = this.#chats.get(sessionKey(turn))?.conversation;
    if (turn.subagent === undefined && turn.turnId !== conversation?.running?.turn.id) conversation?.reload();
  }
}
