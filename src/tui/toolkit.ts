/** The parts of pi-tui that are bundled. Its index would also bring a Markdown parser and a native binding. */
export { Editor, type EditorTheme } from '@earendil-works/pi-tui/dist/components/editor.js';
export { Input } from '@earendil-works/pi-tui/dist/components/input.js';
export { parseKey } from '@earendil-works/pi-tui/dist/keys.js';
export { StdinBuffer } from '@earendil-works/pi-tui/dist/stdin-buffer.js';
export { FAKE_CURSOR_END, FAKE_CURSOR_START, type TUI } from '@earendil-works/pi-tui/dist/tui.js';
export { truncateToWidth, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui/dist/utils.js';
