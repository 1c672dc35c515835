import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { startBrowser } from "../../harness/browser.ts";

/** Runs a browser for a file's tests. Gives the function that opens the live page on a monitoring port. */
export function useLivePage() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });
  afterAll(() => browser.close());
  return async (port: number, options = {}) => {
    const page = await browser.newPage(options);
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && errors.push(line.text()));
    onTestFinished(async () => {
      await page.close();
      expect(errors).toEqual([]);
    });
    await page.goto(`http://127.0.0.1:${port}/`);
    await page.locator("article").first().waitFor();
    const card = (id: string) => page.locator(`article[id="${id}"]`);
    const patiently = { timeout: 60_000 };
    return {
      page,
      card,
      /** Waits until the page's header, or a component's card, names this state. */
      shows: (state: string, id?: string) =>
        expect
          .poll(() => (id ? card(id).locator(".state") : page.locator("#status")).textContent(), patiently)
          .toBe(state),
      /** Waits until the list at the top of the page has exactly these lines. */
      lists: (...lines: RegExp[]) =>
        expect
          .poll(() => page.locator("#troubles li").allTextContents(), patiently)
          .toEqual(lines.map((line) => expect.stringMatching(line))),
      async health() {
        const response = await fetch(`http://127.0.0.1:${port}/health`);
        return { status: response.status, ...(await response.json()) };
      },
      prometheus: async () => (await fetch(`http://127.0.0.1:${port}/prometheus`)).text(),
    };
  };
}
