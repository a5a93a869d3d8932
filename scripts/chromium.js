import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

/** The `chromium` on PATH, headless, and with none of its own traffic. */
export function launchChromium() {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
}
