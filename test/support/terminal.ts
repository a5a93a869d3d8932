import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { tempFolder } from './process.js';

const quoted = (word) => `'${word.replaceAll(`'`, `'\\''`)}'`;

/** Runs Node in a tmux server of the test's own, under a shell that then reports its status and the terminal's modes. */
export function startInTerminal(args, { width = 80, height = 24, env = {} } = {}) {
  const folder = tempFolder();
  const file = (name) => join(folder, name);
  const tmux = (...words) =>
    execFileSync('tmux', ['-u', '-S', file('socket'), '-f', '/dev/null', ...words], {
      encoding: 'utf8',
      env: { PATH: process.env.PATH, HOME: folder, LANG: 'C.UTF-8', ...env },
    });
  const script = `
    while [ ! -e ${file('go')} ]; do sleep 0.01; done
    echo before; modes=$(stty -g)
    sh -c 'echo $$ > ${file('pid')}; exec "$@"' - ${[process.execPath, ...args].map(quoted).join(' ')}
    status=$?; [ "$modes" = "$(stty -g)" ] && echo "status $status, modes restored"; exec cat`;
  tmux('new-session', '-d', '-x', `${width}`, '-y', `${height}`, '-c', process.cwd(), 'sh', '-c', script);
  let isOpen = true;
  onTestFinished(() => terminal.hangUp());
  tmux('pipe-pane', `cat > ${file('output')}`);
  writeFileSync(file('go'), '');

  const terminal = {
    screen: () => tmux('capture-pane', '-p'),
    /** Every byte that the program has written. */
    output: () => readFileSync(file('output'), 'utf8'),
    pid: () => Number(readFileSync(file('pid'), 'utf8')),
    state: (format) => tmux('display-message', '-p', format).trim(),
    press: (...keys) => void tmux('send-keys', ...keys),
    type: (text) => void tmux('send-keys', '-l', text),
    say(text) {
      terminal.type(text);
      terminal.press('Enter');
    },
    paste(text) {
      writeFileSync(file('paste'), text);
      tmux('load-buffer', file('paste'), ';', 'paste-buffer', '-p');
    },
    resize: (columns, rows) => void tmux('resize-window', '-x', `${columns}`, '-y', `${rows}`),
    hangUp() {
      if (isOpen) tmux('kill-server');
      isOpen = false;
    },
    /** Resolves to the first screen that has `wanted`, a string or a pattern. */
    shows: (wanted) => until(wanted, true),
    hides: (unwanted) => until(unwanted, false),
  };

  function until(text, isWanted) {
    return vi.waitFor(
      () => {
        const screen = terminal.screen();
        if ((typeof text === 'string' ? screen.includes(text) : text.test(screen)) === isWanted) return screen;
        throw new Error(`The screen ${isWanted ? 'lacks' : 'still has'} ${text}:\n${screen}`);
      },
      { timeout: 20_000, interval: 25 },
    );
  }
  return terminal;
}
