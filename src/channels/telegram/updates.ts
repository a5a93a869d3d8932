import type { Update } from 'grammy/types';
import type { ChannelMessage } from '../channel.js';

/** What people send in place of text. A message with none of these is a notice, such as that someone has joined. */
const ATTACHMENTS = ['photo', 'document', 'voice', 'audio', 'video', 'video_note', 'sticker', 'location', 'contact'];

/** Only a new message from a person is one to answer. One sent in the name of a chat has a made-up sender. */
export function messageIn({ message }: Update, botId: string): ChannelMessage | undefined {
  if (!message?.from || message.from.is_bot || message.sender_chat) return undefined;
  const { from, chat, text } = message;
  if (text === undefined && !ATTACHMENTS.some((kind) => kind in message)) return undefined;
  return {
    // Each bot numbers its messages afresh, and a channel may be given another bot's token.
    id: `${botId}:${message.message_id}`,
    chat: message.is_topic_message ? `${chat.id}/${message.message_thread_id}` : `${chat.id}`,
    sender: `${from.id}`,
    senderName: from.username ? `@${from.username}` : from.first_name,
    group: chat.type === 'private' ? undefined : `${chat.id}`,
    text: text ?? '',
  };
}

export function addressOf(chat: string): [chatId: number, topicId?: number] {
  return chat.split('/').map(Number) as [number, number?];
}
