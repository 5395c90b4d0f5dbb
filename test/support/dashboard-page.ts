// A page of the dashboard in real Chromium. Set SCREENSHOTS to a folder to keep a picture of each view.
import { join } from "node:path";
import type { Page } from "playwright-core";
import { afterAll, afterEach, expect } from "vitest";
import { launchChromium } from "./browser.js";

const browser = await launchChromium();
/** A test fails if its page logged an error or fetched anything from elsewhere. */
export const faults: string[] = [];
/** `expect.poll` gives up after a second, which is less than the page's pause between two looks at the server. */
export const patiently = { timeout: 60_000 };

afterAll(() => browser.close());
afterEach(async () => {
  for (const context of browser.contexts()) await context.close();
  expect(faults.splice(0)).toEqual([]);
});

export async function openPage(address: string, hash: string, options = {}): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on(
    "request",
    (request) => request.url().startsWith(address) || faults.push(`fetched ${request.url()}`),
  );
  await page.goto(`${address}#${hash}`);
  return page;
}

export const card = (page: Page, title: string) =>
  page.locator(".card", { has: page.getByRole("heading", { name: title, exact: true }) });
export const tab = (page: Page, name: string) =>
  page.getByRole("navigation", { name: "Views" }).getByText(name).click();
export const shows = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();

/** Each chart has a line on how to read it and has drawn something, and nothing is wider than the window. */
export async function checkLook(page: Page, name: string) {
  for (const plot of await page.locator(".card:has(> .plot)").all()) {
    await plot.scrollIntoViewIfNeeded();
    expect(await plot.locator(".how").innerText()).not.toBe("");
    const coloured = (canvas: HTMLCanvasElement) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return data.some((red, at) => at % 4 === 0 && data[at + 3] > 200 && data[at + 2] - red > 100);
    };
    await expect.poll(() => plot.locator("canvas").evaluate(coloured), { timeout: 30_000 }).toBe(true);
  }
  expect(await page.locator("main").innerText()).not.toMatch(/NaN|undefined|\[object/);
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), name).toBe(0);
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}
