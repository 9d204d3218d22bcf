// A page's timers. All of them end with the page's abort signal.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const sleep = (duration) => new Promise((resolve) => setTimeout(resolve, duration));

/**
 * Runs `work` now and then every `pause`, less often if it is slow and not while the tab is hidden.
 * Resolves after the first run or a moment, so that a quick page appears whole.
 */
export function keepFresh(work, pause, signal) {
  let started = performance.now();
  const first = work();
  (async () => {
    await first;
    for (;;) {
      await sleep(Math.max(pause, 20 * (performance.now() - started)));
      if (signal.aborted) return;
      started = performance.now();
      if (!document.hidden) await work();
    }
  })();
  return Promise.race([first, sleep(400)]);
}
